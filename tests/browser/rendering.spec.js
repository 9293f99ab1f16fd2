import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "./support/fixtures.js";
import { call } from "./support/mocks.js";
import { gate } from "./support/server.js";

const LINES = Array.from({ length: 80 }, (_, index) => `Stop ${index} is **worth** the walk. `.repeat(5).trim());

for (const [shape, pieces, element] of [
  ["paragraphs", LINES.map((line) => `${line}\n\n`), "p"],
  ["one list", LINES.map((line) => `- ${line}\n`), "li"],
]) {
  test(`rendering ${shape} costs in proportion to the answer`, async ({ chat, page, scripted }) => {
    const desk = await scripted();
    const end = gate();
    let posted = 0;
    page.on("request", (request) => {
      if (request.url().endsWith("/api/render")) posted += request.postDataJSON().texts.join("").length;
    });
    desk.model.says(...pieces.flatMap((piece) => [piece, () => sleep(60)]), end);
    await chat.open(desk);
    await chat.send("A long one, please");
    await expect(chat.answer).toContainText("Stop 79 is");
    await expect(chat.answer.locator("strong").nth(200)).toHaveText("worth");
    end.open();
    await chat.finished();
    await expect(chat.answer.locator(element)).toHaveText(LINES.map((line) => line.replaceAll("*", "")));
    expect(posted).toBeLessThanOrEqual(4 * pieces.join("").length + 2000);
  });
}

test("a blank line inside streaming code does not end it", async ({ chat, scripted }) => {
  const desk = await scripted();
  const [first, second] = [gate(), gate()];
  desk.model.says("Run:\n\n```\none\n\ntwo\n", first, "\nthree\n```\n\nThen **rest**.", second);
  await chat.open(desk);
  await chat.send("How?");
  await expect(chat.answer.locator("pre")).toHaveText("one two");
  first.open();
  await expect(chat.answer.locator("strong")).toHaveText("rest");
  await expect(chat.answer.locator("> *")).toHaveText(["Run:", "one two three", "Then rest."]);
});

test("an answer that could not be rendered is readable, and is rendered later", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await page.route("**/api/render", (route) => route.fulfill({ status: 503 }));
  desk.model.says("Try **bún bò**.");
  await chat.open(desk);
  await chat.ask("Lunch?");
  await expect(chat.answer).toHaveText("Try **bún bò**.");
  await page.unrouteAll();
  await expect(chat.answer).toHaveText("Try bún bò.");
});

test("a bare address is a link, and an agent's id reads as a title", async ({ chat, scripted }) => {
  const desk = await scripted({ agentName: "travel-buddy" });
  desk.model.says("See https://example.com/menu today.");
  await chat.open(desk);
  await expect(chat.status).toContainText("Travel Buddy reachable");
  await chat.ask("Is https://example.com/menu the menu?");
  await expect(chat.answer.getByRole("link")).toHaveAttribute("href", "https://example.com/menu");
});

test("dates and ids stay on one line on a phone", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await page.setViewportSize({ width: 360, height: 740 });
  desk.model.says(call("book_table", { date: "2031-03-08", booking_id: "bk-0123456789abcdef", time: "19:00" }));
  desk.model.says("On 2031-03-08 it is bk-12ab34cd. ".repeat(8));
  await chat.open(desk);
  await chat.ask("Book");
  const codes = chat.lastTurn.locator(".unbroken");
  await expect(codes).toHaveCount(18);
  const heights = await codes.evaluateAll((all) => all.map((code) => code.getBoundingClientRect().height));
  expect(Math.max(...heights)).toBeLessThan(30);
});

test("a table of seven columns fits a window of 1280 pixels", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await page.setViewportSize({ width: 1280, height: 800 });
  desk.model.says(
    "| Symbol | Company | Sector | Closing price | Change | Date | Source |\n|-|-|-|-|-|-|-|\n" +
      "| VJC | Vietjet Aviation | Transportation | 1,104,500 | +12.25% | 2031-03-08 | <https://example.com/stocks/vjc/history> |",
  );
  await chat.open(desk);
  await chat.ask("Stocks?");
  const overflow = (frame) => frame.scrollWidth - frame.clientWidth;
  expect(await chat.answer.locator(".table-frame").evaluate(overflow)).toBe(0);
});
