// What a reply brings besides its text.
/** @import { Reply, Source } from "../types.js" */
import { disclosure } from "../actions/card.js";
import { jsonBlock } from "../actions/fields.js";
import { h } from "../dom.js";
import { fileList } from "../files/list.js";
import { revealHidden } from "../format.js";
import { t } from "../i18n.js";

/** @param {Source} source */
function passage({ file, heading, page, text }) {
  const place = [file, heading, page && t("pageNumber", { page })].filter(Boolean).join(" · ");
  return h("li", {}, disclosure(revealHidden(place), h("blockquote", { class: "quotation", dir: "auto" }, text)));
}

/** @param {Reply | null} reply @param {string} user */
export function outputs(reply, user) {
  const { files, data = [], sources = [] } = reply ?? {};
  return [
    fileList(files, user),
    data.length > 0 && disclosure(t("data"), h("div", { class: "stack" }, ...data.map(jsonBlock))),
    sources.length > 0 &&
      h(
        "div",
        { class: "sources" },
        h("p", { class: "eyebrow" }, t("sources")),
        h("ul", { "aria-label": t("sources") }, ...sources.map(passage)),
      ),
  ];
}
