import { expect, test } from "./support/fixtures.js";
import { call, consult } from "./support/mocks.js";
import { gate } from "./support/server.js";

const PHONE = { width: 375, height: 740 };
const BOOKING = { party_size: 2 };

const inSeconds = (seconds) => new Date(Date.now() + 1000 * seconds).toISOString();

async function remind(chat, { url }, data) {
  await chat.page.request.post(`${url}/api/reminders?actor=${chat.user}`, { data, failOnStatusCode: true });
}

async function schedule(chat, desk, at) {
  desk.model.says(call("schedule_action", { tool: "book_table", arguments: BOOKING, at }));
  desk.model.says("It is ready for you to confirm.");
  await chat.ask("Book it when reservations open");
}

test.use({ timezoneId: "Asia/Tokyo" });

test("a reminder arrives in the open chat, and marks another as unread until that is opened", async ({
  chat,
  page,
  scripted,
}) => {
  const desk = await scripted({ more: "[reminders]" });
  await page.setViewportSize(PHONE);
  await chat.open(desk);
  desk.model.says("It is time.");
  desk.model.says("It is time.");
  await remind(chat, desk, { session: chat.session, message: "Take the <b>pills</b>", at: inSeconds(1) });
  await remind(chat, desk, { session: "other", message: "Call the spa", at: inSeconds(1) });
  await expect(chat.lastTurn).toContainText(/Reminder.*Take the <b>pills<\/b>.*It is time\./);
  await expect(chat.announcer).toContainText("Take the <b>pills</b>");
  await expect(page.locator(".bubble")).toHaveCount(0);
  await expect(chat.button("Chats")).toHaveAccessibleDescription("Unread chats: 1");
  await chat.expectAccessible();

  await page.reload();
  await chat.button("Chats").click();
  const other = chat.sidebar.getByRole("link", { name: "Call the spa" });
  await expect(other).toHaveAccessibleDescription("Unread");
  await other.click();
  await expect(chat.lastTurn).toContainText(/Call the spa.*It is time\./);
  await chat.button("Chats").click();
  await chat.newChat();
  await expect(chat.button("Chats")).toHaveAccessibleDescription("");
});

test("what is planned shows its time in the browser's zone, and can be withdrawn or cancelled", async ({
  chat,
  page,
  staff,
  scripted,
}) => {
  const desk = await scripted({ more: "[reminders]" });
  const at = `${inSeconds(3 * 86_400).slice(0, 10)}T09:00`;
  await page.setViewportSize(PHONE);
  await chat.open(desk);
  desk.model.says(call("set_reminder", { message: "Water the plants", cron: "0 8 * * MON" }));
  desk.model.says("Here it is.");
  await chat.ask("Remind me on Mondays");
  await expect(chat.card("Needs your approval")).toContainText("08:00 (Asia/Tokyo)");
  desk.model.says("It is set.");
  await chat.button("Approve").click();
  await expect(chat.answer).toHaveText("It is set.");
  await chat.finished();

  await schedule(chat, desk, at);
  await expect(chat.card("Needs your approval")).toContainText(/Time to send: .*9:00 GMT\+9/);
  await chat.button("Approve").click();
  await expect(chat.card("Scheduled")).toContainText("not sent yet");
  await chat.expectAccessible();
  await staff.open(desk, "#ledger");
  await staff.filter({ Status: "scheduled" });
  await expect(staff.entries).toHaveText([/Book table.*Scheduled.*Time to send/]);
  await chat.button("Withdraw").click();
  await expect(chat.lastTurn).toContainText("Withdrawn: Book table");
  await expect(chat.card("Declined")).toContainText("Nothing was sent.");

  await schedule(chat, desk, at);
  await chat.button("Approve").click();
  await expect(chat.card("Scheduled")).toBeVisible();
  await chat.button("Chats").click();
  await chat.button("Coming up").click();
  await expect(chat.dialog.getByRole("listitem")).toHaveCount(2);
  await chat.expectAccessible();
  await chat.confirm("Cancel: Water the plants");
  await expect(chat.dialog.getByRole("status")).toHaveText("Cancelled: Water the plants");
  await chat.confirm("Cancel: Book table");
  await expect(chat.dialog).toContainText("Nothing is planned.");
  await expect(page.locator(".card", { hasText: "Nothing was sent." })).toHaveCount(2);
  expect(desk.tools.calls).toEqual([]);
});

test("a missed reminder says so, and a turn with nothing to say is not shown", async ({
  chat,
  page,
  staff,
  scripted,
}) => {
  const desk = await scripted({ more: '[reminders]\nmax_delay = "1 nanosecond"' });
  await chat.open(desk);
  await remind(chat, desk, { session: chat.session, message: "Take the pills", at: inSeconds(1) });
  await expect(chat.lastTurn).toContainText(/Missed reminder.*Take the pills.*was due/);
  await chat.expectAccessible();
  await staff.open(desk, "#turns");
  await expect(staff.turns).toHaveText([/A reminder/]);

  // The server adds such a turn when a timer rings early, which a test cannot bring about.
  const done = { type: "done", request_id: "quiet", response: "", reply: "", approvals: [], receipts: [] };
  const quiet = { request_id: "quiet", number: 2, cause: "recheck", message: null, decisions: [], events: [done] };
  await page.route("**/turns?*", async (route) => {
    const { turns } = await (await route.fetch()).json();
    await route.fulfill({ json: { turns: [...turns, { ...quiet, created_at: inSeconds(0) }] } });
  });
  await page.reload();
  await expect(page.locator("article")).toHaveCount(2);
  await expect(chat.turns).toHaveCount(1);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("work in the background can be stopped, or brings its result", async ({ chat, page, scripted }) => {
  const desk = await scripted({ more: '[background]\nafter = "300ms"' });
  const askPlanner = async (request, held) => {
    desk.agent.reply = [held, "Go to the beach."];
    desk.model.says(consult("planner", request));
    desk.model.says("It takes a while.");
    await chat.ask(request);
    await expect(chat.card("Still running")).toBeVisible();
  };
  await page.setViewportSize(PHONE);
  await chat.open(desk);
  const held = gate();
  await askPlanner("Plan a day", held);
  desk.model.says("The planner says: go to the beach.");
  held.open();
  await expect(chat.answer).toHaveText("The planner says: go to the beach.");
  await expect(chat.card("Still running")).toHaveCount(0);

  await askPlanner("Plan a week", gate());
  await chat.expectAccessible();
  await chat.card("Still running").getByRole("button", { name: "Stop" }).click();
  await expect(chat.lastTurn).toContainText("Stopped: Send a request");
  await chat.finished();
  await expect(chat.card("Still running")).toHaveCount(0);
  await expect(chat.button("Try again")).toHaveCount(0);
});
