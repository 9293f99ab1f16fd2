/** @import { Info } from "../types.js" */
import { brand } from "../brand.js";
import { byId, h, redraw } from "../dom.js";
import { titleOf } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

/** @param {{kind: "agent" | "tool", name: string, reachable: boolean}} peer */
function pill({ kind, name, reachable }) {
  const state = t(reachable ? "reachable" : "notReachable");
  return h(
    "li",
    { class: `pill ${reachable ? "" : "bad"}`, title: `${t(`kind_${kind}`)}: ${state}` },
    icon(kind),
    h("span", { class: "pill-name" }, titleOf(name)),
    h("span", { class: reachable && "visually-hidden" }, reachable ? ` ${state}` : ` · ${state}`),
    reachable && h("span", { class: "dot" }),
  );
}

/** @param {string} name @param {Info["llm_error"]} cause */
function modelPill(name, cause) {
  const label = h("span", { class: "pill-name" }, name);
  if (!cause) return h("li", { class: "pill", title: t("model") }, label);
  return h("li", { class: "pill bad", title: t("lastCallFailed") }, icon("alert"), label, ` · ${t(`strip_${cause}`)}`);
}

/** @param {Info} info @param {boolean} connected Whether the server itself answers. */
export function drawStatus({ agents, servers, offline, llm_model, llm_error }, connected) {
  const peers = [
    ...agents.map(({ label, name, reachable }) => ({
      kind: /** @type {const} */ ("agent"),
      name: name ?? label.toLowerCase(),
      reachable,
    })),
    ...servers.map(({ name, reachable }) => ({ kind: /** @type {const} */ ("tool"), name, reachable })),
  ];
  // What is down comes first, since a phone shows only the start of the strip.
  peers.sort((a, b) => Number(a.reachable) - Number(b.reachable));
  byId("status").hidden = brand.isForGuests && connected;
  redraw(byId("status"), [peers, offline, llm_model, llm_error, connected], () => {
    if (!connected) return [h("li", { class: "pill bad" }, icon("alert"), t("disconnected"))];
    if (brand.isForGuests) return [];
    const model = offline
      ? h("li", { class: "pill warn", title: t("offlineNote") }, t("offlinePlanner"))
      : modelPill(llm_model, llm_error);
    return [model, ...peers.map(pill)];
  });
}
