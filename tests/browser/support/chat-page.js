import { randomUUID } from "node:crypto";
import AxeBuilder from "@axe-core/playwright";
import { expect } from "@playwright/test";

/** The page as a user finds their way in it. */
export class ChatPage {
  user = `user-${randomUUID().slice(0, 8)}`;

  constructor(page) {
    this.page = page;
    this.box = page.locator("#message");
    this.turns = page.getByRole("article");
    this.lastTurn = this.turns.last();
    this.answer = this.lastTurn.locator(".answer");
    this.status = page.getByRole("list", { name: "Status" });
    this.sidebar = page.getByRole("navigation", { name: "Chats" });
    this.memory = page.getByRole("complementary", { name: "Memory" });
    this.dialog = page.getByRole("dialog");
  }

  async open({ url }) {
    await this.page.goto(`${url}/#user=${this.user}`);
    await expect(this.page.locator("#welcome")).toBeVisible();
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** An approval or receipt, by its status. */
  card(status) {
    return this.page.getByRole("group", { name: new RegExp(`^${status}:`) });
  }

  step(name) {
    return this.page.locator(".step").filter({ has: this.page.locator(".step-label strong", { hasText: name }) });
  }

  async newChat() {
    await this.button("New chat").click();
    await expect(this.page.locator("#welcome")).toBeVisible();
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

  /** Fills in the open dialog's field, and submits it. */
  async enter(text) {
    const field = this.dialog.locator("input, textarea");
    await field.fill(text);
    await field.press("Enter");
  }

  async expectAccessible() {
    // The legacy mode differs only for frames, which the page has none of, and is much faster.
    const { violations } = await new AxeBuilder({ page: this.page })
      .setLegacyMode()
      .options({ resultTypes: ["violations"] })
      .analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id}: ${target}`))).toEqual([]);
  }
}
