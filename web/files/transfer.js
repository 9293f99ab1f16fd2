// Moves a user's files to and from the server.
//
// Invariant: a blob's address goes only into an image or a download, never where it could open as a page.
/** @import { StoredFile, Uploaded } from "../types.js" */
import { addressOf, ApiError, credentials, proof, request, route } from "../api.js";
import { structured } from "../format.js";
import { download } from "../save.js";

/**
 * @param {File} file
 * @param {string} user
 * @param {{signal: AbortSignal, onProgress: (share: number) => void}} options
 * @param {boolean} [mayRenew]
 * @returns {Promise<Uploaded>}
 */
export async function upload(file, user, options, mayRenew = true) {
  options.signal.throwIfAborted();
  // `fetch` does not tell how much has been sent.
  const sending = new XMLHttpRequest();
  sending.open("POST", addressOf("api/files", { name: file.name, actor: user }));
  for (const [name, value] of Object.entries(proof())) sending.setRequestHeader(name, value);
  sending.setRequestHeader("Content-Type", file.type || "application/octet-stream");
  sending.upload.onprogress = ({ loaded, total }) => options.onProgress(total ? loaded / total : 0);
  options.signal.addEventListener("abort", () => sending.abort());
  await new Promise((resolve) => {
    sending.onloadend = resolve;
    sending.send(file);
  });

  const { status, responseText } = sending;
  const body = structured(responseText);
  if (status === 200 && body) return /** @type {Uploaded} */ (body);
  if (status === 401 && mayRenew && (await credentials.renew())) return upload(file, user, options, false);
  throw status >= 400 ? new ApiError(status, body) : new Error("The upload broke off.");
}

/** @param {StoredFile} file @param {string} user @param {boolean} isPreview */
async function bytesOf({ id }, user, isPreview) {
  const response = await request("GET", route`api/files/${id}`, { query: { actor: user, preview: String(isPreview) } });
  // With no type of its own, it runs no script even if someone opens its address.
  return new Blob([await response.blob()], { type: "application/octet-stream" });
}

/** @param {StoredFile} file @param {string} user */
export async function saveFile(file, user) {
  download(file.name, await bytesOf(file, user, false));
}

/** Loads the scaled copy of a picture. @param {HTMLImageElement} image @param {StoredFile} file @param {string} user */
export async function loadPreview(image, file, user) {
  image.src = URL.createObjectURL(await bytesOf(file, user, true));
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
}
