import { randomUUID } from "node:crypto";
import { expect } from "@playwright/test";
import { AnyPage } from "./any-page.js";

/** The page as a user finds their way in it. */
export class ChatPage extends AnyPage {
  user = `user-${randomUUID().slice(0, 8)}`;

  constructor(page) {
    super(page);
    this.box = page.locator("#message");
    this.attachments = page.locator("#tray").getByRole("listitem");
    this.turns = page.getByRole("article");
    this.lastTurn = this.turns.last();
    this.answer = this.lastTurn.locator(".answer");
    this.status = page.getByRole("list", { name: "Status" });
    this.sidebar = page.getByRole("navigation", { name: "Chats" });
    this.memory = page.getByRole("complementary", { name: "Memory" });
  }

  async open({ url }) {
    await this.page.goto(`${url}/#user=${this.user}`);
    await expect(this.page.locator("#welcome")).toBeVisible();
  }

  get session() {
    return new URLSearchParams(new URL(this.page.url()).hash.slice(1)).get("session");
  }

  /** Acts as the same user on another device. */
  async postElsewhere({ url }, data, { user = this.user, session = this.session } = {}) {
    const headers = { "X-GreenNode-AgentBase-User-Id": user, "X-GreenNode-AgentBase-Session-Id": session };
    return (await this.page.request.post(`${url}/invocations`, { headers, data, failOnStatusCode: true })).json();
  }

  /** A hidden page does not look for news. */
  async hide() {
    await this.page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  }

  step(name) {
    return this.page.locator(".step").filter({ has: this.page.locator(".step-label strong", { hasText: name }) });
  }

  async newChat() {
    await this.button("New chat").click();
    await expect(this.page.locator("#welcome")).toBeVisible();
  }

  async attach(...files) {
    const [chooser] = await Promise.all([this.page.waitForEvent("filechooser"), this.button("Attach files").click()]);
    await chooser.setFiles(files);
  }

  async send(message) {
    const before = await this.turns.count();
    await this.box.fill(message);
    await this.page.locator("#send").click();
    await expect(this.turns).toHaveCount(before + 1);
  }

  async finished() {
    await expect(this.lastTurn.locator(".reply")).toHaveAttribute("aria-busy", "false");
  }

  async ask(message) {
    await this.send(message);
    await this.finished();
  }
}
