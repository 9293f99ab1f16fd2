import { expect, test } from "./support/fixtures.js";
import { call, HANG_UP, MODEL_ERROR } from "./support/mocks.js";

const BOOKING = { date: "2031-03-08", party_size: 2, notes: "Window seat" };

async function propose(chat, desk, ...calls) {
  desk.model.says(...(calls.length ? calls : [call("book_table", BOOKING)]));
  desk.model.says("It is ready for you to confirm.");
  await chat.ask("Book a table");
}

test("a card shows the exact action, and a double click sends it once", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  // A device whose clock is wrong must not take the approval for expired.
  await page.clock.setSystemTime(Date.now() + 86_400_000);
  await chat.open(desk);
  await propose(chat, desk);
  await page.reload();
  await expect(chat.card("Needs your approval").getByRole("definition")).toHaveText([
    "Sat, 2031-03-08",
    "2",
    "Window seat",
  ]);
  expect(desk.tools.calls).toEqual([]);

  desk.model.says("Booked.");
  await chat.button("Approve").dblclick();
  await expect(chat.card("Done")).toContainText("bk-1");
  await expect(chat.turns).toHaveCount(2);
  expect(desk.tools.calls).toEqual([{ name: "book_table", arguments: BOOKING }]);
});

test("two actions are decided one by one, and a declined one is not sent", async ({ chat, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await propose(chat, desk, call("book_table", { time: "18:00" }), call("book_table", { time: "20:00" }));

  await chat.button("Decline").first().click();
  await expect(chat.card("Declined")).toContainText("Nothing was sent.");
  await expect(chat.card("Needs your approval")).toContainText("20:00");
  desk.model.says("Booked.");
  await chat.button("Approve").click();
  await expect(chat.card("Done")).toBeVisible();
  expect(desk.tools.calls).toEqual([{ name: "book_table", arguments: { time: "20:00" } }]);
});

test("an unknown outcome says what to do, offers no retry, and warns on the next approval", async ({
  chat,
  scripted,
}) => {
  const desk = await scripted();
  desk.tools.result = HANG_UP;
  await chat.open(desk);
  await propose(chat, desk);
  desk.model.says("I do not know whether it worked.");
  await chat.button("Approve").click();

  await expect(chat.card("Outcome unknown")).toContainText("Check with Tables before you ask anew.");
  await expect(chat.button("Check what happened")).toBeEnabled();
  await expect(chat.button("Try again")).toHaveCount(0);

  await propose(chat, desk);
  await expect(chat.card("Needs your approval")).toContainText("An earlier attempt may have gone through.");
  expect(desk.tools.calls).toHaveLength(1);
  await chat.expectAccessible();
});

test("a refusal by the tool and a plain agent's answer are told apart from success", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.tools.result = { text: "No table is free.", isError: true };
  desk.agent.reply = ["Your tour is **moved**."];
  await chat.open(desk);
  await propose(
    chat,
    desk,
    call("planner", { request: "Move my tour", changes_something: true }),
    call("book_table", BOOKING),
  );
  desk.model.says("One of the two worked.");
  await chat.ask("yes");
  await expect(chat.card("Failed")).toContainText("No table is free.");
  await expect(chat.card("Answered")).toContainText("Your tour is moved.");
});

test("a decision made elsewhere shows on coming back to the tab", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await page.goto(`${desk.url}/#user=${chat.user}&session=shared`);
  await propose(chat, desk);
  desk.model.says("Booked.");
  await chat.postElsewhere(desk, { message: "yes" });
  await page.evaluate(() => [1, 2].forEach(() => dispatchEvent(new Event("focus"))));
  await expect(chat.card("Done")).toContainText("bk-1");
  await expect(chat.turns).toHaveCount(2);
  await expect(chat.button("Approve")).toHaveCount(0);
});

test("an open card shows another device's decision by itself", async ({ chat, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await propose(chat, desk);
  desk.model.says("Booked.");
  await chat.postElsewhere(desk, { message: "yes" });
  await expect(chat.card("Done")).toContainText("bk-1");
});

for (const [how, bubble, sayNo] of [
  ["typed", "no", (chat) => chat.box.fill("no").then(() => chat.box.press("Enter"))],
  ["clicked", "Your answer came too late: Book table", (chat) => chat.button("Decline").click()],
]) {
  test(`a no that is ${how} after another device's yes shows the booking`, async ({ chat, page, scripted }) => {
    const desk = await scripted();
    await chat.open(desk);
    await chat.hide();
    await propose(chat, desk);
    desk.model.says("Booked.");
    await chat.postElsewhere(desk, { message: "yes" });
    desk.model.says("Understood.");
    await sayNo(chat);

    await expect(page.locator(".bubble")).toHaveText(["Book a table", "yes", bubble]);
    await expect(chat.card("Done")).toContainText("bk-1");
    await expect(chat.lastTurn.locator(".badge")).toHaveText("Done");
    await expect(page.getByRole("main")).not.toContainText(/No longer waiting|Declined/);
  });
}

test("a no that joins another device's click on Approve shows that click", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await chat.hide();
  await propose(chat, desk);
  const id = (await chat.button("Approve").getAttribute("id")).replace("approve/", "");
  desk.model.says("Booked.");
  await chat.postElsewhere(desk, { decisions: [{ id, approve: true }] });
  await chat.button("Decline").click();
  await expect(chat.card("Done")).toContainText("bk-1");
  await expect(page.locator(".bubble")).toHaveText(["Book a table", "Approved: Book table"]);
});

test("a reply that fails after a booking does not advise another try", async ({ chat, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await propose(chat, desk);
  desk.model.says(MODEL_ERROR);
  await chat.button("Approve").click();
  await expect(chat.card("Done")).toContainText("bk-1");
  await chat.finished();
  await expect(chat.lastTurn).not.toContainText("Try again");
});

test("a card and its receipt give the action in words, as text", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const summary = "Book a table for 2 at <b>Quán Ngon</b>";
  await chat.open(desk);
  await propose(chat, desk);
  await page.route("**/turns?*", async (route) => {
    const json = await (await route.fetch()).json();
    for (const { approvals = [], receipts = [] } of json.turns.flatMap(({ events }) => events))
      for (const entry of [...approvals, ...receipts]) entry.summary = summary;
    await route.fulfill({ json });
  });
  const expectSummary = async (status) => {
    await page.reload();
    await expect(chat.card(status).locator(".card-body > :first-child")).toHaveText(summary);
  };
  await expectSummary("Needs your approval");
  desk.model.says("Booked.");
  await chat.button("Approve").click();
  await expect(chat.card("Done")).toBeVisible();
  await expectSummary("Done");
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("an approval that expires loses its buttons", async ({ chat, scripted }) => {
  const desk = await scripted({ env: { APPROVAL_TTL_SECONDS: "1" } });
  await chat.open(desk);
  await propose(chat, desk);
  // The server tells of it in a turn of its own.
  await expect(chat.turns).toHaveCount(2);
  await expect(chat.card("Expired")).toContainText("Nothing was sent.");
  await expect(chat.turns.first()).toContainText(/This reply is out of date.*It is ready for you/);
  await expect(chat.button("Approve")).toHaveCount(0);
});

test("a side question leaves the card open", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await propose(chat, desk);
  await expect(page.locator("#hint")).toContainText("or ask something else first");
  desk.model.says("From seven.");
  await chat.ask("What time is breakfast?");
  await expect(chat.answer).toHaveText("From seven.");
  await expect(chat.lastTurn).toContainText("Window seat");

  desk.model.says("Booked.");
  await chat.button("Approve").click();
  await expect(chat.card("Done")).toContainText("Approved by you");
  expect(desk.tools.calls).toEqual([{ name: "book_table", arguments: BOOKING }]);
});

test("Approve all sends in the order shown, and a failure stops the rest", async ({ chat, scripted }) => {
  const desk = await scripted();
  const book = (...times) => propose(chat, desk, ...times.map((time) => call("book_table", { time })));
  await chat.open(desk);
  await book("20:00", "18:00");
  desk.model.says("Both are booked.");
  await chat.button("Approve all").dblclick();
  await expect(chat.card("Done")).toHaveCount(2);

  desk.tools.result = { text: "No table is free.", isError: true };
  await book("21:00", "22:00");
  desk.model.says("That did not work.");
  await chat.button("Approve all").click();
  await expect(chat.card("Failed").first()).toContainText("No table is free.");
  await chat.finished();
  expect(desk.tools.calls.map((sent) => sent.arguments.time)).toEqual(["20:00", "18:00", "21:00"]);
});
