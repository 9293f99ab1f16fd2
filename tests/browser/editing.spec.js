import { expect, test } from "./support/fixtures.js";
import { call } from "./support/mocks.js";
import { askForRefund, REFUND_RULES, refunded } from "./support/refunds.js";

test("an edit keeps each value's type, and a bad value is named", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const booking = { room: "12", guests: 2, terrace: false, diets: ["vegan"], host: null, code: "a\u200b\r\nb" };
  desk.model.says(call("book_table", booking));
  desk.model.says("Please confirm.");
  await chat.open(desk);
  await chat.ask("Book a table");
  await chat.button("Edit").click();
  await expect(chat.field("Code")).toHaveValue('"a\\u200b\\r\\nb"');

  for (const [label, bad, complaint, good] of [
    ["Guests", "", "Guests must be a number", "4"],
    ["Guests", "1,000", "Guests must be a number", "4"],
    ["Guests", "9007199254740993", "Guests has a number too long", "4"],
    ["Diets", '"halal"', "Diets must be a JSON list", '["halal"]'],
  ]) {
    await chat.field(label).fill(bad);
    await chat.confirm("Save and approve");
    await expect(chat.dialog.getByRole("alert")).toContainText(complaint);
    await expect(chat.field(label)).toBeFocused();
    await chat.field(label).fill(good);
  }
  await chat.field("Terrace").selectOption("Yes");
  await chat.field("Room").fill("14");
  await chat.field("Room").press("Enter");
  await chat.expectAccessible();

  // A turn from another client moves the card while the form is open.
  desk.model.says("From seven.");
  await chat.postElsewhere(desk, { message: "What time is breakfast?", keep_approvals: true });
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await expect(chat.answer).toHaveText("From seven.");

  desk.model.says("Booked.");
  await chat.confirm("Save and approve");
  await expect(chat.card("Done")).toBeVisible();
  await expect(chat.lastTurn).toContainText("Approved with changes: Book table");
  const edited = { ...booking, room: "14", guests: 4, terrace: true, diets: ["halal"] };
  expect(desk.tools.calls).toEqual([{ name: "book_table", arguments: edited }]);
});

test("an edit passes the schema and the rules again", async ({ chat, scripted }) => {
  const desk = await scripted({ more: REFUND_RULES });
  await chat.open(desk);
  await askForRefund(chat, desk, 200);
  await chat.button("Edit").click();
  await chat.field("Amount").fill("-5");
  await chat.confirm("Save and approve");
  await expect(chat.card("Needs your approval").locator(".callout")).toBeVisible();
  await expect(chat.card("Needs your approval").getByRole("definition")).toHaveText("200");

  await chat.button("Edit").click();
  await expect(chat.field("Amount")).toHaveValue("-5");
  await chat.field("Amount").fill("900");
  await chat.confirm("Save and approve");
  await expect(chat.card("Waiting for manager").getByRole("definition")).toHaveText("900");
  await expect(chat.button("Edit")).toHaveCount(0);
  expect(refunded(desk)).toEqual([]);
});

test("a request to an agent is edited as text", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.model.says(call("planner", { request: "Move my tour to Monday", changes_something: true }));
  desk.model.says("Please confirm.");
  await chat.open(desk);
  await chat.ask("Move my tour");
  await chat.button("Edit").click();
  await chat.field("Request").fill("Move my tour to Friday");
  desk.model.says("It answered.");
  await chat.confirm("Save and approve");
  await expect(chat.card("Answered")).toBeVisible();
  expect(desk.agent.requests).toEqual([
    "Move my tour to Friday\n\nThe user has confirmed this request. Carry it out now, without asking again.",
  ]);
});
