// The ways in which a user hands the page a file.
import { byId } from "../dom.js";

/** @param {string} buttonId @param {string} inputId @param {(files: File[]) => void} take */
function picker(buttonId, inputId, take) {
  /** @type {HTMLInputElement} */
  const input = byId(inputId);
  byId(buttonId).hidden = false;
  byId(buttonId).addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    take([...(input.files ?? [])]);
    // Or choosing the same file again would be no change.
    input.value = "";
  });
}

function isInDialog() {
  return document.querySelector("dialog[open]") !== null;
}

/** @param {(files: File[]) => void} take */
function watchDrops(take) {
  const zone = byId("drop-zone");
  /** Entering an element comes before leaving the last one. @type {EventTarget | null} */
  let entered = null;
  for (const type of /** @type {const} */ (["dragenter", "dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      const { dataTransfer, target } = event;
      if (!dataTransfer?.types.includes("Files")) return;
      // The browser would leave the chat to show the file.
      event.preventDefault();
      if (type === "dragenter") entered = target;
      zone.hidden = isInDialog() || type === "drop" || (type === "dragleave" && target === entered);
      if (type === "drop" && !isInDialog()) take([...dataTransfer.files]);
    });
  }
}

/** @param {(files: File[]) => void} take */
function watchPastes(take) {
  addEventListener("paste", (event) => {
    const { clipboardData: pasted, target } = event;
    if (!pasted?.files.length || isInDialog() || target instanceof HTMLInputElement) return;
    // Office programs add a picture of the text that was copied.
    if (pasted.types.includes("text/html") && pasted.getData("text/plain").trim()) return;
    event.preventDefault();
    take([...pasted.files]);
  });
}

/** @param {(files: File[]) => void} take */
export function acceptFiles(take) {
  picker("attach", "file-input", take);
  picker("camera", "camera-input", take);
  watchDrops(take);
  watchPastes(take);
}
