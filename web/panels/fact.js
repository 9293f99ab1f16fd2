/** @import { Fact } from "../types.js" */
import { ApiError, request, route } from "../api.js";
import { ask } from "../dialog.js";
import { byId, h } from "../dom.js";
import { dateText } from "../format.js";
import { t } from "../i18n.js";
import { iconButton } from "../icons.js";
import { explain, toast } from "../notices.js";

/** @param {string} title @param {string} value @param {(memory: string) => Promise<unknown>} save */
export function askForFact(title, value, save) {
  return ask({
    title,
    field: { label: t("fact"), kind: "paragraph", value },
    confirm: t("save"),
    submit: async (memory) => void (await save(memory)),
  });
}

/**
 * A fact, with its buttons to pin, edit and forget it.
 * @param {Fact} fact @param {boolean} isNew @param {string} user @param {() => Promise<void>} refresh
 */
export function factRow({ id, memory, source, relayed, pinned, expiresAt }, isNew, user, refresh) {
  /** @param {string} method @param {object} [body] */
  const change = async (method, body) => {
    await request(method, route`api/memory/${id}`, { query: { actor: user }, body });
    await refresh();
  };
  const pin = () =>
    change("PATCH", { pinned: !pinned }).catch((error) =>
      toast(error instanceof ApiError && error.status === 409 ? t("cannotPin") : explain(error)),
    );
  const edit = () => askForFact(t("editFact"), memory, (text) => change("PATCH", { memory: text }));
  const forget = async () => {
    const question = { title: t("forgetTitle"), text: memory, confirm: t("forget"), destructive: true };
    if (await ask({ ...question, submit: () => change("DELETE") })) byId("add-fact").focus();
  };
  const notes = [
    source ? t(source === memory ? "ownWords" : "source", { source }) : t("noSource"),
    relayed && t("relayed"),
    expiresAt && t("keptUntil", { date: dateText(expiresAt, { day: "numeric", month: "short" }) }),
  ];
  const named = { fact: memory };
  return h(
    "li",
    { class: pinned ? "fact pinned" : "fact" },
    isNew && h("span", { class: "badge accent" }, t("new")),
    pinned && h("span", { class: "badge", title: t("pinnedNote") }, t("pinned")),
    h("p", { class: "fact-text" }, memory),
    h(
      "div",
      { class: "fact-foot" },
      h("span", { class: "note" }, notes.filter(Boolean).join(" · ")),
      iconButton("pin", t(pinned ? "unpinFactNamed" : "pinFactNamed", named), pin, `pin-fact/${id}`),
      iconButton("edit", t("editFactNamed", named), edit, `edit-fact/${id}`),
      iconButton("trash", t("forgetFactNamed", named), forget, `forget-fact/${id}`),
    ),
  );
}
