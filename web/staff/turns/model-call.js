// What a model was sent, and what it replied.
/** @import { ModelStep } from "../types.js" */
/** @import { Message, Part, Tool } from "./wire.js" */
import { jsonBlock } from "../../actions/fields.js";
import { h } from "../../dom.js";
import { revealHidden } from "../../format.js";
import { t } from "../../i18n.js";
import { icon } from "../../icons.js";
import { download } from "../../save.js";
import { folded, labelled, verbatim } from "./parts.js";
import { readRequest } from "./wire.js";

/** @param {Part} part */
function partOf({ kind, text, about }) {
  if (kind === "text") return verbatim(text);
  const label = about ? `${t(`part_${kind}`)}: ${revealHidden(about)}` : t(`part_${kind}`);
  const isSealed = kind === "reasoning" && !text;
  return labelled(label, isSealed ? h("p", { class: "note" }, t("sealedReasoning")) : verbatim(text));
}

/** The role is left as the model read it. @param {Message} message */
function messageOf({ role, parts }) {
  return h("li", {}, h("span", { class: "badge neutral" }, role), ...parts.map(partOf));
}

/** @param {Tool} tool */
function toolOf({ name, description, schema }) {
  return folded(revealHidden(name), () => [description && verbatim(description), jsonBlock(schema)]);
}

/** @param {Record<string, any>} request */
function readable(request) {
  const { system, messages, tools, settings } = readRequest(request);
  return [
    labelled(t("systemPrompt"), ...system.map(partOf)),
    labelled(
      t("messagesSent", { count: messages.length }),
      h("ol", { class: "sent-messages" }, ...messages.map(messageOf)),
    ),
    labelled(t("toolsOffered", { count: tools.length }), ...tools.map(toolOf)),
    labelled(t("settings"), verbatim(JSON.stringify(settings))),
  ];
}

/** @param {Record<string, any>} request */
function raw(request) {
  const click = () => download("request.json", new Blob([JSON.stringify(request)], { type: "application/json" }));
  const button = h("button", { class: "button", click }, icon("download"), t("downloadJson"));
  return [jsonBlock(request), h("div", { class: "buttons" }, button)];
}

/** @param {ModelStep} step */
export function modelCall({ request, reply, failure }) {
  const { reasoning, text, calls = [], finish_reason: reason } = reply ?? {};
  const asked = calls.map(({ name, arguments: input }) => verbatim(`${name} ${JSON.stringify(input)}`));
  return [
    request ? folded(t("requestAsSent"), () => readable(request)) : h("p", { class: "note" }, t("noRequest")),
    request && folded(t("rawRequest"), () => raw(request)),
    reasoning && folded(t("part_reasoning"), () => [verbatim(reasoning)]),
    labelled(t("modelReply"), text && verbatim(text)),
    labelled(t("callsAsked"), ...asked),
    reason && h("p", { class: "note" }, t("finishReason", { reason: revealHidden(reason) })),
    failure && h("p", { class: "callout bad" }, icon("alert"), revealHidden(failure)),
  ];
}
