// The whole bundled system, as `concierge up` starts it.
import { expect, HEADLINE, test } from "./support/fixtures.js";

const BOOKING_ID = /bk-[0-9a-f]{8}/;

test("the headline request ends in a booking, and the session reopens with all of it", async ({
  chat,
  page,
  bundled,
}) => {
  await chat.open(bundled);
  await expect(chat.status).toContainText("Offline planner");
  await expect(page.locator("#welcome")).toContainText("concierge init");
  await expect(chat.status).toContainText("Travel Buddy reachable");
  await chat.ask(HEADLINE);

  await expect(chat.step("Travel Buddy")).toContainText("finished");
  await expect(chat.step("Restaurant")).toContainText("asked for your approval");
  await expect(chat.answer).toContainText(/Da Nang|Đà Nẵng/);
  await expect(chat.card("Needs your approval")).toContainText(/Sat, \d{4}-\d\d-\d\d/);
  await expect(chat.card("Needs your approval")).toContainText("19:00");
  await expect(chat.card("Needs your approval").locator(".in-words")).toContainText("Quán Ngon 123");
  await expect(chat.lastTurn).not.toContainText(BOOKING_ID);

  await chat.button("Approve").click();
  await expect(chat.card("Done")).toContainText(BOOKING_ID);
  await expect(chat.answer).toContainText(BOOKING_ID);
  await expect(chat.button("Approve")).toHaveCount(0);

  const shown = await chat.turns.allInnerTexts();
  await chat.newChat();
  await chat.sidebar.getByRole("link", { name: /^Plan 2 days/ }).click();
  await expect.poll(() => chat.turns.allInnerTexts()).toEqual(shown);
  await expect(page).toHaveTitle(/^Plan 2 days.* · Trip Concierge$/);
});

test("a typed yes books too", async ({ chat, bundled }) => {
  await chat.open(bundled);
  await chat.ask(HEADLINE);
  await chat.ask("Yes, book it.");
  await expect(chat.card("Done")).toContainText(BOOKING_ID);
  await expect(chat.card("Needs your approval")).toHaveCount(0);
});

test("a preference from one session is recalled in the next, for that user only", async ({ chat, bundled }) => {
  await chat.open(bundled);
  await chat.ask("I am vegetarian. Where should I go next?");
  await expect(chat.lastTurn.locator(".remembered")).toContainText(/vegetarian/i);
  const facts = chat.memory.getByRole("list", { name: "Preferences" }).getByRole("listitem");
  await expect(facts).toContainText([/vegetarian.*In your own words/i]);

  await chat.newChat();
  await chat.ask("Plan 2 days in Hue.");
  await expect(chat.lastTurn.locator(".recalled")).toContainText(/vegetarian/i);
  await expect(chat.lastTurn.locator(".remembered")).toHaveCount(0);

  await chat.button("Add a user").click();
  await chat.enter(`${chat.user}-friend`);
  await expect(chat.sidebar).toContainText("Your chats will appear here.");
  await expect(chat.memory).toContainText("Lasting likes and needs");
  await expect(facts).toHaveCount(0);

  await chat.button(`User: ${chat.user}-friend`).click();
  await chat.dialog.getByRole("link", { name: chat.user, exact: true }).click();
  await expect(chat.sidebar.getByRole("link")).toHaveCount(2);
  await expect(facts).toHaveCount(1);
});
