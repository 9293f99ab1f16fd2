// Puts the chat on another site: a launcher, and a frame with the agent's own page. embedded.js is that page's side.
//
// It is a classic script with no imports, inline styles or markup, so that a strict policy lets it run.
// Invariant: the user's token goes only to the agent's origin, and never into an address.
(() => {
  "use strict";

  /** @type {Window & {conciergeToken?: () => unknown, conciergeWidget?: Record<string, () => void>}} */
  const site = window;
  const script = document.currentScript;
  // An element with that id would also be a property of the window.
  if (!(script instanceof HTMLScriptElement) || site.conciergeWidget?.reset) return;

  const AGENT = new URL(".", script.src);
  const IS_OPEN = `concierge.widget.${AGENT.href}`;
  const PHONE = "(max-width: 520px), (max-height: 520px)";
  const BRAND_WAIT_MS = 3000;
  const WORDS = (document.documentElement.lang || navigator.language).startsWith("vi")
    ? { chat: "Trò chuyện", open: "Mở khung trò chuyện", close: "Đóng khung trò chuyện" }
    : { chat: "Chat", open: "Open the chat", close: "Close the chat" };
  const BUBBLE = "M6 5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-7l-4 3.5V17H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2";
  const CROSS = "M6 6l12 12M18 6L6 18";
  // In pixels, since the site decides what a rem is.
  const STYLES = `
    :host { all: initial !important; }
    :host::before, :host::after { content: none !important; }
    * { box-sizing: border-box; }
    .widget { --brand: #0b6e63; --ink: #fff; font: 600 16px/1.3 system-ui, sans-serif; }
    button { display: grid; flex: none; place-items: center; padding: 0; border: 0; border-radius: 50%;
      background: var(--brand); color: var(--ink); cursor: pointer; }
    button:focus-visible { outline: 2px solid var(--ink); outline-offset: -5px; }
    svg { width: 55%; fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round; }
    .launcher, dialog { position: fixed; z-index: 2147483000; box-shadow: 0 0 0 1px #8885, 0 8px 28px #0004; }
    .launcher { right: 20px; bottom: 20px; width: 56px; height: 56px; }
    dialog { inset: auto 20px 88px auto; width: 400px; height: min(680px, 100dvh - 108px); max-width: none;
      max-height: none; margin: 0; padding: 0; overflow: hidden; border: 0; border-radius: 16px;
      color-scheme: light dark; }
    dialog[open] { display: flex; flex-direction: column; }
    .bar { display: flex; align-items: center; padding: 2px 6px 2px 16px; background: var(--brand); color: var(--ink); }
    .bar span { flex: 1; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
    .bar button { width: 44px; height: 44px; }
    iframe { flex: 1; width: 100%; min-height: 0; border: 0; }
    @media ${PHONE} { dialog { inset: 0; width: 100%; height: 100dvh; border-radius: 0; } }
    @media print { .widget { display: none; } }`;

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Node[]} children
   */
  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  /** @param {string} path */
  function icon(path) {
    const namespace = "http://www.w3.org/2000/svg";
    const svg = document.createElementNS(namespace, "svg");
    svg.setAttribute("viewBox", "0 0 24 24");
    svg.setAttribute("aria-hidden", "true");
    svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", path);
    return svg;
  }

  const phone = matchMedia(PHONE);
  const title = make("span", { textContent: WORDS.chat });
  const frame = make("iframe", { title: WORDS.chat, allow: "clipboard-write", onload: connect });
  const closer = make("button", { ariaLabel: WORDS.close, onclick: close }, icon(CROSS));
  const panel = make("dialog", { ariaLabel: WORDS.chat }, make("div", { className: "bar" }, title, closer));
  const launcher = make(
    "button",
    { className: "launcher", ariaLabel: WORDS.open, ariaHasPopup: "dialog", ariaExpanded: "false" },
    icon(BUBBLE),
  );
  const widget = make("div", { className: "widget" }, launcher, panel);
  const root = document.createElement("concierge-widget").attachShadow({ mode: "open" });
  let writtenToken = script.dataset.token ?? "";

  /** @param {boolean} isRefused */
  async function token(isRefused) {
    if (typeof site.conciergeToken !== "function" || (writtenToken && !isRefused)) return writtenToken;
    writtenToken = "";
    return (await site.conciergeToken()) || "";
  }

  /** Only a page of the agent's origin gets the channel. */
  function connect() {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = async ({ data, ports: [reply] }) => {
      if (data.type === "close") close();
      // A failure is not "nobody is signed in": that would make the user a visitor.
      if (data.type === "token") reply.postMessage(await token(data.isRefused).catch(reportError));
    };
    frame.contentWindow?.postMessage("concierge", AGENT.origin, [port2]);
    // The page that has just loaded does not inherit the frame's focus.
    if (root.activeElement === frame) frame.contentWindow?.focus();
  }

  /** The chat is loaded when it is first shown, and stays loaded. @param {boolean} isOpen */
  function show(isOpen) {
    if (isOpen && !frame.parentNode) panel.append(Object.assign(frame, { src: `${AGENT.href}?widget` }));
    panel.close();
    // Full screen, it also keeps the keyboard from the site behind it.
    if (isOpen && phone.matches) panel.showModal();
    else panel.open = isOpen;
    launcher.ariaExpanded = String(isOpen);
    try {
      sessionStorage.setItem(IS_OPEN, String(isOpen));
    } catch {
      // Without storage, each page starts with the chat closed.
    }
  }

  function wasOpen() {
    try {
      return sessionStorage.getItem(IS_OPEN) === "true";
    } catch {
      return false;
    }
  }

  async function open() {
    await mounted;
    show(true);
    frame.focus();
  }

  function close() {
    show(false);
    launcher.focus();
  }

  function reset() {
    writtenToken = "";
    frame.remove();
    if (panel.open) show(true);
  }

  /** Black or white, whichever has more contrast. @param {string} hex */
  function inkOn(hex) {
    const linear = (/** @type {number} */ one) => (one <= 0.04045 ? one / 12.92 : ((one + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [1, 3, 5].map((at) => linear(parseInt(hex.slice(at, at + 2), 16) / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
  }

  async function applyBrand() {
    const signal = AbortSignal.timeout(BRAND_WAIT_MS);
    const { page } = await (await fetch(new URL("api/info", AGENT), { credentials: "omit", signal })).json();
    if (page?.title) title.textContent = frame.title = panel.ariaLabel = page.title;
    if (!page?.color) return;
    widget.style.setProperty("--brand", page.color);
    widget.style.setProperty("--ink", inkOn(page.color));
  }

  async function mount() {
    await applyBrand().catch(() =>
      console.warn(`The chat cannot reach ${AGENT}. Check its ALLOWED_ORIGINS, and this site's connect-src.`),
    );
    if (document.readyState === "loading")
      await new Promise((parsed) => document.addEventListener("DOMContentLoaded", parsed));
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLES);
    root.adoptedStyleSheets = [sheet];
    root.append(widget);
    document.body.append(root.host);
    if (wasOpen()) show(true);
  }

  launcher.addEventListener("click", () => (panel.open ? close() : open()));
  widget.addEventListener("keydown", ({ key }) => key === "Escape" && panel.open && close());
  // A phone's Back gesture.
  panel.addEventListener("cancel", close);
  phone.addEventListener("change", () => panel.open && show(true));
  const mounted = mount();
  site.conciergeWidget = { open, close, reset };
})();
