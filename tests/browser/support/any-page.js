import AxeBuilder from "@axe-core/playwright";
import { expect } from "@playwright/test";

/** What the chat and the staff page have in common. */
export class AnyPage {
  constructor(page) {
    this.page = page;
    this.dialog = page.getByRole("dialog");
    this.announcer = page.locator("#announcer");
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** An approval or receipt, by its status. */
  card(status) {
    return this.page.getByRole("group", { name: new RegExp(`^${status}:`) });
  }

  /** A control of the open dialog. */
  field(label) {
    return this.dialog.getByLabel(label);
  }

  /** Presses a button of the open dialog. */
  async confirm(name) {
    await this.dialog.getByRole("button", { name, exact: true }).click();
  }

  /** Fills in the open dialog's field, and submits it. */
  async enter(text) {
    const field = this.dialog.locator("input, textarea");
    await field.fill(text);
    await field.press("Enter");
  }

  async expectAccessible() {
    // The legacy mode is much faster, but does not look into a frame.
    const { violations } = await new AxeBuilder({ page: this.page })
      .setLegacyMode(this.page.frames().length === 1)
      .options({ resultTypes: ["violations"] })
      .analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id}: ${target}`))).toEqual([]);
  }
}
