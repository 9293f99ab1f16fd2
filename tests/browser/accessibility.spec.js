import { expect, HEADLINE, test } from "./support/fixtures.js";

for (const colorScheme of ["light", "dark"]) {
  test(`axe finds nothing serious on a desktop, ${colorScheme}`, async ({ chat, page, bundled }) => {
    await page.emulateMedia({ colorScheme });
    await chat.open(bundled);
    await chat.expectAccessible();

    await chat.ask("I am vegetarian.");
    await expect(chat.memory).toContainText(/vegetarian/i);
    await chat.ask(HEADLINE);
    await chat.step("Travel Buddy").last().locator("summary").click();
    await page.getByText("Exact action").click();
    // A tall window, because axe cannot judge the contrast of what is scrolled out of view.
    await page.setViewportSize({ width: 1400, height: 2400 });
    await chat.expectAccessible();
  });
}

test.describe("on a phone", () => {
  test.use({ viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });

  test("one column holds the chat, and the others are drawers", async ({ chat, page, bundled }) => {
    await chat.open(bundled);
    await chat.ask(HEADLINE);
    await expect(chat.button("Approve")).toBeInViewport();
    await chat.button("Approve").tap();
    await expect(chat.card("Done")).toBeInViewport();
    expect(await page.locator("#scroller").evaluate((element) => element.scrollWidth)).toBeLessThanOrEqual(360);
    await chat.expectAccessible();

    for (const [name, drawer] of [
      ["Chats", chat.sidebar],
      ["Memory", chat.memory],
    ]) {
      await expect(drawer).toBeHidden();
      await chat.button(name).tap();
      await expect(drawer).toBeInViewport({ ratio: 1 });
      await chat.expectAccessible();
      await page.keyboard.press("Escape");
      await expect(chat.button(name)).toBeFocused();
    }
  });
});
