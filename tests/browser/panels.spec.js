import { json } from "node:stream/consumers";
import { expect, test } from "./support/fixtures.js";
import { gate } from "./support/server.js";

test("chats are titled, searched without accents and deleted", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  for (const message of ["Ăn gì ở Đà Nẵng?", "Trains to Hue"]) {
    desk.model.says("Noted.");
    await chat.newChat();
    await chat.ask(message);
  }
  const links = chat.sidebar.getByRole("link");
  await expect(links).toHaveText(["Trains to Hue", "Ăn gì ở Đà Nẵng?"]);
  await page.keyboard.press("Control+k");
  await page.keyboard.type("da nang");
  await expect(links).toHaveText(["Ăn gì ở Đà Nẵng?"]);
  await chat.sidebar.getByRole("searchbox").clear();

  await links.first().hover();
  await chat.button("Delete chat: Trains to Hue").click();
  await expect(chat.dialog).toContainText(/bundled agents’ copies.*Facts already saved from it stay/);
  await chat.button("Delete").click();
  await expect(chat.turns).toHaveCount(0);
  await page.reload();
  await expect(links).toHaveText(["Ăn gì ở Đà Nẵng?"]);
});

test("a long chat opens at its end and loads earlier turns on request", async ({ chat, page, scripted }) => {
  const desk = await scripted({ env: { LONG_TERM_MEMORY: "0" } });
  const headers = { "X-GreenNode-AgentBase-User-Id": chat.user, "X-GreenNode-AgentBase-Session-Id": "long" };
  for (let number = 1; number <= 32; number++) {
    desk.model.says(`Answer ${number}`);
    await page.request.post(`${desk.url}/invocations`, {
      headers,
      data: { message: `Question ${number}` },
      failOnStatusCode: true,
    });
  }
  let renders = 0;
  page.on("request", (request) => (renders += request.url().endsWith("/api/render") ? 1 : 0));
  await page.goto(`${desk.url}/#user=${chat.user}&session=long`);
  await expect(page.locator(".answer", { hasText: "Answer 32" })).toBeInViewport();
  await expect(chat.turns).toHaveCount(30);
  expect(renders).toBe(1);
  await expect(chat.memory).toHaveCount(0);

  await chat.button("Show earlier messages").click();
  await expect(chat.turns.first()).toContainText("Answer 1");
  await expect(chat.turns).toHaveCount(32);
  await expect(chat.button("Show earlier messages")).toHaveCount(0);
  await chat.button("Go to the latest message").click();
  await expect(chat.answer).toBeInViewport();
});

test("facts are added, edited, forgotten, exported and erased", async ({ chat, page, scripted }) => {
  await chat.open(await scripted());
  const facts = chat.memory.locator(".fact-text");
  for (const fact of ["Likes tea", "Avoids stairs"]) {
    await chat.button("Add a fact").click();
    await chat.enter(fact);
    await expect(chat.memory).toContainText(fact);
  }
  await chat.button("Edit: Likes tea").click();
  await chat.enter("Likes coffee");
  await chat.button("Forget: Avoids stairs").click();
  await chat.button("Forget").click();
  await expect(facts).toHaveText(["Likes coffee"]);

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    chat.button("Download this user’s data").click(),
  ]);
  const { memories } = await json(await download.createReadStream());
  expect(memories.map(({ memory }) => memory)).toEqual(["Likes coffee"]);

  await chat.button("Erase this user’s data").click();
  await expect(chat.dialog).toContainText("will be gone for good");
  await expect(chat.dialog).not.toContainText("bookings");
  await chat.button("Erase").click();
  await expect(facts).toHaveCount(0);
});

test("the erase dialog tells of bookings where the server keeps them", async ({ chat, bundled }) => {
  await chat.open(bundled);
  await chat.button("Erase this user’s data").click();
  await expect(chat.dialog).toContainText(/bookings are erased too, which frees the tables.*includes them/);
});

test("a slow erase cannot be cancelled, and its end shows even if the dialog is closed", async ({
  chat,
  page,
  scripted,
}) => {
  const desk = await scripted();
  const slow = gate();
  desk.model.says("Noted.");
  await chat.open(desk);
  await chat.ask("Hello");
  await page.route("**/api/actors/*", (route) => slow.then(() => route.continue()));
  await chat.button("Erase this user’s data").click();
  await chat.confirm("Erase");
  await expect(chat.button("Cancel")).toBeDisabled();
  await page.keyboard.press("Escape");
  await expect(chat.dialog).toHaveCount(0);
  slow.open();
  await expect(chat.turns).toHaveCount(0);
  await expect(chat.sidebar.getByRole("link")).toHaveCount(0);
});

test("a chat that was deleted elsewhere leaves the tab", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  desk.model.says("Noted.");
  await chat.open(desk);
  await chat.ask("Hello");
  await page.request.delete(`${desk.url}/api/sessions/${chat.session}?actor=${chat.user}`, { failOnStatusCode: true });
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await expect(chat.turns).toHaveCount(0);
});
