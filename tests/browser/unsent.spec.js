// What has not reached the server is kept, and what could answer a card is never sent late unasked.
import { ChatPage } from "./support/chat-page.js";
import { expect, test as base } from "./support/fixtures.js";
import { call } from "./support/mocks.js";
import { gate } from "./support/server.js";

const test = base.extend({
  /** A scripted agent, with a chat open through a network that can be cut. */
  desk: async ({ chat, scripted, behindProxy }, use) => {
    const desk = await scripted();
    const network = await behindProxy(desk);
    await chat.open(network);
    await use({ ...desk, network });
  },
});

const SENDING = /\/(invocations|api\/chat\/stream)$/;

async function propose(chat, { model }) {
  model.says(call("book_table", { time: "19:00" }));
  model.says("Please confirm.");
  await chat.ask("Book a table");
}

/** A message from a new chat has gone through the outbox, so anything older had its chance. */
async function flushOutbox(chat, { model, network }) {
  await chat.newChat();
  await chat.ask("Anyone there?");
  model.says("Yes.");
  network.up = true;
  await expect(chat.answer).toHaveText("Yes.");
}

test("messages sent offline stay listed from another chat, and go in order", async ({ chat, desk }) => {
  desk.network.cut();
  await chat.ask("First");
  await chat.ask("Second");
  await chat.expectAccessible();
  await chat.newChat();
  await expect(chat.sidebar.getByRole("listitem")).toHaveText(/^First\s*Not sent$/);

  desk.model.says("One.");
  desk.model.says("Two.");
  desk.network.up = true;
  await expect(chat.sidebar.getByRole("listitem")).toHaveText([/^First(Unread)?$/]);
  await chat.sidebar.getByRole("link").click();
  await expect(chat.turns).toHaveText([/First\s*One\./, /Second\s*Two\./]);
  expect(desk.model.requests).toHaveLength(2);
});

for (const status of [503, 401]) {
  test(`a message refused with ${status} outlives its tab`, async ({ chat, page, context, signedIn }) => {
    const desk = await signedIn();
    await chat.open(await desk.as("gwen"));
    await context.route(SENDING, (route) => route.fulfill({ status, json: { error: "Not now." } }));
    await chat.ask("Hello");
    const other = new ChatPage(await context.newPage());
    await other.page.goto(page.url());
    await page.close();
    await expect(other.lastTurn).toContainText(/Hello.*It is kept/);

    desk.model.says("Hello there.");
    await context.unrouteAll();
    if (status === 401) await other.button("Send now").click();
    await expect(other.answer).toHaveText("Hello there.");
    await expect(other.turns).toHaveCount(1);
  });
}

test("a discarded message leaves every tab, and is never sent", async ({ chat, page, context, desk }) => {
  const other = new ChatPage(await context.newPage());
  await other.page.goto(page.url());
  await expect(other.page.locator("#welcome")).toBeVisible();
  desk.network.cut();
  await chat.ask("Never mind");
  await other.button("Discard").click();
  await expect(chat.turns).toHaveCount(0);
  await flushOutbox(chat, desk);
  expect(desk.model.requests).toHaveLength(1);
});

test("what is typed straight after New chat belongs to the new chat", async ({ chat, page, desk }) => {
  await expect(page.locator("#welcome")).toBeVisible();
  await chat.box.evaluate((box) => {
    box.ownerDocument.getElementById("new-chat").click();
    box.value = "Hello";
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });
  await page.reload();
  await expect(chat.box).toHaveValue("Hello");
  desk.model.says("Hello there.");
  await page.locator("#send").click();
  await expect(chat.answer).toHaveText("Hello there.");
});

test("what is typed straight after choosing a chat belongs to that chat", async ({ chat, page, desk }) => {
  desk.model.says("Hello there.");
  await chat.send("Hello");
  await expect(chat.answer).toHaveText("Hello there.");
  await page.locator("#new-chat").click();
  await page.locator('a[id^="session/"][title="Hello"]').evaluate((link) => {
    const box = link.ownerDocument.querySelector("textarea");
    link.click();
    box.value = "And another thing";
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });
  await page.reload();
  await expect(chat.answer).toHaveText("Hello there.");
  await expect(chat.box).toHaveValue("And another thing");
});

test("an approval made offline can be taken back", async ({ chat, desk }) => {
  await propose(chat, desk);
  desk.network.cut();
  await chat.button("Approve").click();
  await expect(chat.lastTurn).toContainText("goes only if you send it");
  await expect(chat.button("Approve")).toHaveCount(0);
  await chat.button("Take back").click();
  await expect(chat.button("Approve")).toBeEnabled();
  await flushOutbox(chat, desk);
  expect(desk.tools.calls).toEqual([]);
});

for (const [how, approve] of [
  ["clicked", (chat) => chat.button("Approve").click()],
  ["typed", (chat) => chat.send("yes")],
]) {
  test(`a yes that is ${how} offline waits for the user, across chats and reloads`, async ({ chat, page, desk }) => {
    await propose(chat, desk);
    desk.network.cut();
    await approve(chat);
    await expect(chat.button("Send now")).toBeEnabled();
    await flushOutbox(chat, desk);
    await chat.sidebar.getByRole("link", { name: "Book a table" }).click();
    await page.reload();
    await expect(chat.button("Send now")).toBeEnabled();
    expect(desk.tools.calls).toEqual([]);

    desk.model.says("Booked.");
    await chat.button("Send now").click();
    await expect(chat.card("Done")).toBeVisible();
    await expect(chat.turns).toHaveCount(2);
    expect(desk.tools.calls).toHaveLength(1);
  });
}

test("a yes that waits behind a request does not approve the card that it has never seen", async ({ chat, desk }) => {
  desk.network.cut();
  await chat.ask("Book a table");
  await chat.ask("yes");
  desk.model.says(call("book_table", { time: "19:00" }));
  desk.model.says("Please confirm.");
  desk.network.up = true;
  await expect(chat.card("Needs your approval")).toBeVisible();
  await expect(chat.lastTurn).toContainText(/yes.*It could decide an action/);
  expect(desk.tools.calls).toEqual([]);
});

test("Stop holds back an approval that hangs on its way", async ({ chat, page, desk }) => {
  await propose(chat, desk);
  await page.route(SENDING, () => {});
  await chat.button("Approve").click();
  await expect(chat.lastTurn).toContainText("Sending…");
  await chat.button("Stop").click();
  await expect(chat.button("Take back")).toBeVisible();
  await page.unrouteAll();
  desk.network.cut();
  await flushOutbox(chat, desk);
  expect(desk.tools.calls).toEqual([]);
});

test("an approval whose confirmation was lost shows as what it became", async ({ chat, desk }) => {
  await propose(chat, desk);
  desk.network.streams = "buffer";
  desk.model.says("Booked.");
  await chat.button("Approve").click();
  await expect.poll(() => desk.tools.calls).toHaveLength(1);
  desk.network.cut();
  await expect(chat.lastTurn).toContainText("The server has not confirmed this.");
  Object.assign(desk.network, { up: true, streams: "pass" });
  await expect(chat.card("Done")).toBeVisible();
  await expect(chat.turns).toHaveCount(2);
  await expect(chat.button("Send now")).toHaveCount(0);
});

test("Stop before the confirmation stops a turn that did arrive", async ({ chat, desk }) => {
  desk.network.streams = "buffer";
  desk.model.says("One, ", gate());
  await chat.send("Count");
  await expect.poll(() => desk.model.requests).toHaveLength(1);
  desk.network.streams = "pass";
  await chat.button("Stop").click();
  await expect(chat.lastTurn).toContainText("Stopped.");
  await expect(chat.turns).toHaveCount(1);
});

test("a full outbox leaves the message in the box", async ({ chat, page, desk }) => {
  desk.network.cut();
  await page.evaluate((user) => {
    for (let key = 0; key < 50; key++) {
      const held = { key: `${key}`, input: { message: "Hi" }, place: { user, session: "old" }, at: 0, held: "paused" };
      localStorage.setItem(`concierge.unsent/${key}`, JSON.stringify(held));
    }
  }, chat.user);
  await chat.box.fill("One more");
  await chat.box.press("Enter");
  await expect(page.locator("#toast")).toContainText("50 messages wait to be sent already.");
  await expect(chat.box).toHaveValue("One more");
});

test("a message that an earlier release kept in the tab is sent", async ({ chat, page, desk }) => {
  await page.evaluate(
    (name) => sessionStorage.setItem(name, '{"key":"0123abcd","input":{"message":"Hello"}}'),
    `concierge.outbox/${chat.user}/${chat.session}`,
  );
  desk.model.says("Hello there.");
  await page.reload();
  await expect(chat.turns).toHaveText([/Hello\s*Hello there\./]);
});
