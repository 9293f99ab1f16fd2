import { expect } from "@playwright/test";
import { AnyPage } from "./any-page.js";

/** `/staff`, as an approver or an operator finds their way in it. */
export class StaffPage extends AnyPage {
  constructor(page) {
    super(page);
    this.main = page.getByRole("main");
    this.entries = page.locator(".entry");
    this.turns = page.locator(".turn-row");
  }

  async open({ url }, section = "") {
    await this.page.goto(`${url}/staff${section}`);
  }

  async openLedger() {
    await this.page.getByRole("link", { name: "Ledger" }).tap();
  }

  /** The steps of the open turn: `model`, `call`, `recall`, `decision` or `receipt`. */
  steps(type) {
    return this.page.locator(`#inspected > .timeline > .moments > .${type}-moment`);
  }

  /** Sets the given filters by their labels, and leaves the others. */
  async filter(values) {
    const form = this.page.getByRole("form", { name: "Filters" });
    for (const [label, value] of Object.entries(values)) {
      const control = form.getByLabel(label);
      await (label === "Status" ? control.selectOption(value) : control.fill(value));
    }
    await this.button("Filter").tap();
  }

  async expectToFitThePhone() {
    expect(await this.page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
    await this.expectAccessible();
  }
}
