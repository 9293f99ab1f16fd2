import { text } from "node:stream/consumers";
import { expect, test } from "./support/fixtures.js";
import { call } from "./support/mocks.js";
import { gate } from "./support/server.js";

test("Enter sends, but not with Shift, not while an input method composes, and not too much", async ({
  chat,
  page,
  context,
  scripted,
}) => {
  const desk = await scripted();
  await chat.open(desk);
  await chat.box.fill("a".repeat(4001));
  await chat.box.press("Enter");
  await expect(page.locator("#hint")).toHaveText("Too long to send. Characters over the limit: 1");

  await chat.box.fill("Đi");
  await chat.box.press("Shift+Enter");
  const browser = await context.newCDPSession(page);
  await browser.send("Input.imeSetComposition", { text: "Huê", selectionStart: 3, selectionEnd: 3 });
  await browser.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await browser.send("Input.insertText", { text: "Huế" });
  await chat.box.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await expect(chat.box).toHaveValue("Đi\nHuế");
  await expect(chat.turns).toHaveCount(0);

  desk.model.says("Vâng.");
  await chat.box.press("Enter");
  await expect(chat.answer).toHaveText("Vâng.");
  expect(desk.model.requests[0].messages.at(-1).content).toContain("Đi\nHuế");
});

test("the keyboard alone reaches a starter and approves an action", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const pressBackTo = async (target) => {
    for (
      let presses = 0;
      presses < 10 && !(await target.evaluate((element) => element === document.activeElement));
      presses++
    ) {
      await page.keyboard.press("Shift+Tab");
    }
    await expect(target).toBeFocused();
    await page.keyboard.press("Enter");
  };
  desk.model.says(call("book_table", { time: "19:00" }));
  desk.model.says("Please confirm.");
  desk.model.says("Booked.");
  await chat.open(desk);
  await pressBackTo(page.getByRole("button", { name: "What is there to see?" }).first());
  await expect(page.locator("#announcer")).toHaveText("Please confirm. Needs your approval");
  await pressBackTo(chat.button("Approve"));
  await expect(chat.card("Done")).toBeVisible();
  await expect(chat.box).toBeFocused();
});

test("the focus moves from Stop to the message box when the reply ends", async ({ chat, scripted }) => {
  const desk = await scripted();
  const end = gate();
  desk.model.says("One, ", end, "two.");
  await chat.open(desk);
  await chat.send("Count");
  await chat.button("Stop").focus();
  end.open();
  await chat.finished();
  await expect(chat.box).toBeFocused();
});

test("the server's own lines follow a language chosen on the page", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.model.says("I have booked your table.");
  await chat.open(desk);
  await chat.button("Tiếng Việt").click();
  await chat.ask("19:00");
  await expect(chat.lastTurn.locator(".callout")).toContainText(/không|chưa/i);
});

test("a reply is copied and downloaded as Markdown", async ({ chat, page, context, scripted }) => {
  const desk = await scripted();
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  desk.model.says("Try **bún bò**.");
  await chat.open(desk);
  await chat.ask("Lunch?");
  await chat.button("Copy reply").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("Try **bún bò**.");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    chat.button("Download reply as Markdown").click(),
  ]);
  expect(await text(await download.createReadStream())).toBe("Try **bún bò**.");
});

test.describe("in a Vietnamese browser", () => {
  test.use({ locale: "vi-VN" });

  test("the page speaks Vietnamese, and a chosen language and theme last", async ({ chat, page, scripted }) => {
    const desk = await scripted();
    desk.model.says(call("book_table", { time: "19:00" }));
    desk.model.says("Bạn xác nhận nhé.");
    await chat.open(desk);
    await chat.ask("Đặt bàn giúp mình");
    await expect(page.locator("html")).toHaveAttribute("lang", "vi");
    await expect(chat.card("Cần bạn đồng ý").getByRole("term")).toHaveText("Giờ");

    await chat.button("English").click();
    await expect(chat.card("Needs your approval")).toBeVisible();
    await chat.button("Switch between light and dark").click();
    await page.reload();
    await expect(chat.button("Approve")).toBeVisible();
    await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  });
});
