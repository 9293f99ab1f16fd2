// Chats, users and facts: searched, paged, and read again after a failure.
import { expect, test } from "./support/fixtures.js";

const NUMBERS = Array.from({ length: 52 }, (_, index) => String(index + 1).padStart(2, "0"));
const PLAIN = { env: { LONG_TERM_MEMORY: "0", TURNS_PER_MINUTE: "1000" } };

test("chats beyond the first page are reached by paging and by search", async ({ chat, page, scripted }) => {
  const desk = await scripted(PLAIN);
  for (const number of NUMBERS) {
    desk.model.says("Noted.");
    await chat.postElsewhere(desk, { message: `Trip ${number}` }, { session: `s${number}` });
  }
  await page.goto(`${desk.url}/#user=${chat.user}&session=s01`);
  const links = chat.sidebar.getByRole("link");
  await expect(links).toHaveCount(50);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Trip 01");
  await chat.sidebar.getByRole("searchbox").fill("trip 02");
  await expect(links).toHaveText(["Trip 02"]);
  await chat.sidebar.getByRole("searchbox").clear();
  await chat.button("Show more").click();
  await expect(links).toHaveText(NUMBERS.toReversed().map((number) => `Trip ${number}`));
  await expect(chat.button("Show more")).toHaveCount(0);
});

test("users are paged, searched and chosen", async ({ chat, scripted }) => {
  const desk = await scripted(PLAIN);
  for (const number of NUMBERS) {
    desk.model.says("Noted.");
    await chat.postElsewhere(desk, { message: `I am ${number}` }, { user: `guest-${number}`, session: "s" });
  }
  await chat.open(desk);
  await chat.button(`User: ${chat.user}`).click();
  const links = chat.dialog.getByRole("link");
  await expect(links).toHaveCount(50);
  await chat.confirm("Show more");
  await expect(links).toHaveCount(52);
  await chat.dialog.getByRole("searchbox").fill("t-52");
  await expect(links).toHaveText(["guest-52"]);
  await chat.expectAccessible();
  await links.click();
  await expect(chat.dialog).toHaveCount(0);
  await expect(chat.sidebar.getByRole("link")).toHaveText(["I am 52"]);
});

test("facts are paged, searched, pinned and unpinned", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  for (const memory of ["Likes lanterns", ...NUMBERS.map((number) => `Visited town${number}`)])
    await page.request.post(`${desk.url}/api/memory?actor=${chat.user}`, { data: { memory }, failOnStatusCode: true });
  await chat.open(desk);
  const facts = chat.memory.getByRole("listitem");
  await expect(facts).toHaveCount(50);
  await chat.memory.getByRole("searchbox").fill("lanterns");
  await expect(facts).toHaveText([/^Likes lanterns/]);
  await chat.button("Pin: Likes lanterns").click();
  await expect(facts).toHaveText([/^Pinned\s*Likes lanterns/]);
  await chat.expectAccessible();

  await chat.memory.getByRole("searchbox").clear();
  await chat.button("Show more").click();
  await expect(facts).toHaveCount(53);
  await expect(chat.memory.locator(".badge")).toHaveText(["Pinned"]);
  await chat.button("Unpin: Likes lanterns").click();
  await expect(chat.memory.locator(".badge")).toHaveCount(0);
  await expect(chat.button("Pin: Likes lanterns")).toBeFocused();
});

test("a list that answers 503 says so, and recovers by itself", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  desk.model.says("Noted.");
  await chat.postElsewhere(desk, { message: "Hello" }, { session: "s" });
  await page.request.post(`${desk.url}/api/memory?actor=${chat.user}`, { data: { memory: "Likes tea" } });
  await page.route(/api\/(sessions|memory)\?/, (route) => route.fulfill({ status: 503, json: { error: "Down." } }));
  await chat.open(desk);
  for (const panel of [chat.sidebar, chat.memory]) await expect(panel).toContainText("could not be brought up to date");
  await page.unrouteAll();
  await expect(chat.sidebar.getByRole("link")).toHaveText(["Hello"]);
  await expect(chat.memory).toContainText("Likes tea");
  await expect(page.locator("#app")).not.toContainText("could not be brought up to date");
});
