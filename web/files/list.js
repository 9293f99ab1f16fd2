// The files of a message or a reply.
/** @import { LinkedFile, StoredFile } from "../types.js" */
import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { fileSize, revealHidden, webAddress } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { report, toast } from "../notices.js";
import { fileLabel } from "./label.js";
import { loadPreview, saveFile } from "./transfer.js";

/** Not SVG, which is a document. */
const PICTURES = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/** @param {StoredFile | LinkedFile} file */
function isPicture(file) {
  return "id" in file && PICTURES.includes(file.media_type);
}

/** It loads when it comes into view, and leaves if it cannot be shown. @param {StoredFile} file @param {string} user */
export function preview(file, user) {
  if (!isPicture(file)) return null;
  const image = h("img", { class: "file-preview", alt: "" });
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    watcher.disconnect();
    loadPreview(image, file, user).catch(() => image.remove());
  });
  watcher.observe(image);
  return image;
}

/** @param {StoredFile} file @param {string} user */
function stored(file, user) {
  const title = t("downloadFile", { name: revealHidden(file.name) });
  const button = h(
    "button",
    { type: "button", class: "file", title },
    preview(file, user),
    icon("file"),
    fileLabel(file.name, fileSize(file.bytes)),
    icon("download"),
  );
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    await saveFile(file, user).catch((error) =>
      error instanceof ApiError && error.status === 404 ? toast(t("fileGone")) : report(error),
    );
    button.ariaBusy = null;
  });
  return button;
}

/** Nothing is loaded from it, which would tell its host that the user is reading. @param {LinkedFile} file */
function linked({ name, url }) {
  const address = webAddress(url);
  if (!address) return h("span", { class: "file" }, icon("file"), fileLabel(name, t("fileOutOfReach")));
  return h(
    "a",
    { class: "file", href: address.href, target: "_blank", rel: "noopener noreferrer" },
    icon("globe"),
    fileLabel(name, t("openLink", { host: address.host })),
  );
}

/** @param {(StoredFile | LinkedFile)[] | undefined} files @param {string} user */
export function fileList(files, user) {
  if (!files?.length) return null;
  const picturesFirst = files.toSorted((a, b) => Number(isPicture(b)) - Number(isPicture(a)));
  const items = picturesFirst.map((file) => h("li", {}, "id" in file ? stored(file, user) : linked(file)));
  return h("ul", { class: "files", "aria-label": t("files") }, ...items);
}
