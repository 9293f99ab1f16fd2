// On a keyless server, whoever opens /staff is an operator.
import { text } from "node:stream/consumers";
import { expect, test } from "./support/fixtures.js";
import { askForRefund, REFUND_RULES, refunded, refundThroughApi } from "./support/refunds.js";

const amountsFrom = (first, count) => Array.from({ length: count }, (_, index) => first + index);

test("a refresh keeps what is typed, and an edit passes the schema", async ({ staff, scripted }) => {
  const desk = await scripted({ more: REFUND_RULES });
  await refundThroughApi(desk, "gwen", [900]);
  await staff.open(desk);
  await staff.page.getByText("Exact action").tap();
  await staff.button("Edit").tap();
  await staff.field("Amount").fill("-5");
  await staff.field("Reason").fill("Two nights of three.");

  await refundThroughApi(desk, "hugo", [800]);
  await expect(staff.announcer).toHaveText("New actions waiting for you: 1");
  await expect(staff.page.locator("#mine .json").first()).toBeVisible();
  await staff.confirm("Save and approve");
  await expect(staff.dialog.getByRole("alert")).toContainText("The server refused");
  await staff.expectToFitThePhone();

  await staff.field("Amount").fill("600");
  await staff.confirm("Save and approve");
  await expect(staff.card("Done")).toContainText(/Before the edit.*900.*Two nights of three\./s);
  await expect(staff.card("Waiting for manager")).toContainText("hugo");
  expect(refunded(desk)).toEqual([600]);
});

test("a decision that comes second says so, and a lost server is reported", async ({ staff, scripted, behindProxy }) => {
  const desk = await scripted({ more: REFUND_RULES });
  const network = await behindProxy(desk);
  const [{ id }] = await refundThroughApi(desk, "gwen", [900]);
  await staff.open(network);
  await staff.button("Approve").tap();
  await staff.page.request.post(`${desk.url}/api/approvals/${id}`, { data: { approve: false }, failOnStatusCode: true });
  await staff.confirm("Approve");
  await expect(staff.dialog).toContainText("This action is no longer waiting.");
  await staff.confirm("Cancel");
  expect(refunded(desk)).toEqual([]);

  network.cut();
  await expect(staff.main).toContainText("This list may be out of date.");
});

test("the list of approvals is paged, and sets apart what waits for a user", async ({ chat, staff, scripted }) => {
  const desk = await scripted({ more: REFUND_RULES });
  await chat.open(desk);
  await askForRefund(chat, desk, 200);
  for (const guest of amountsFrom(0, 26)) await refundThroughApi(desk, `guest-${guest}`, [600 + guest]);

  await staff.open(desk);
  await expect(staff.card("Waiting for manager")).toHaveCount(24);
  await expect(staff.card("Waiting for the user").getByRole("definition")).toHaveText("200");
  await expect(staff.card("Waiting for the user").getByRole("button")).toHaveCount(0);
  await staff.button("Show more").tap();
  await expect(staff.card("Waiting for manager")).toHaveCount(26);
  await expect(staff.button("Show more")).toHaveCount(0);
});

test("the ledger is paged, filtered and downloaded", async ({ staff, scripted }) => {
  const desk = await scripted({ more: REFUND_RULES });
  for (const guest of amountsFrom(0, 7)) await refundThroughApi(desk, `guest-${guest}`, amountsFrom(1 + guest * 4, 4));
  await refundThroughApi(desk, "hugo", [900]);
  await staff.open(desk);
  await staff.openLedger();
  await expect(staff.entries).toHaveCount(25);
  await expect(staff.entries.first()).toContainText("amount: 900");
  await staff.button("Show older entries").tap();
  await expect(staff.entries).toHaveCount(29);
  await expect(staff.button("Show older entries")).toHaveCount(0);

  const dayOf = (offset) => new Date(Date.now() + offset * 86_400_000).toLocaleDateString("sv");
  for (const [filters, count] of [
    [{ Status: "Waiting" }, 1],
    [{ Status: "Any", User: "guest-2", "Tool or agent": "refund", "Decided by": "rule 1" }, 4],
    [{ "Last day": dayOf(-2) }, 0],
    [{ "First day": dayOf(-1), "Last day": dayOf(0) }, 4],
  ]) {
    await staff.filter(filters);
    await expect(staff.entries).toHaveCount(count);
  }
  const [download] = await Promise.all([staff.page.waitForEvent("download"), staff.button("Download CSV").tap()]);
  const [, ...rows] = (await text(await download.createReadStream())).trim().split("\n");
  expect(rows).toEqual(Array(4).fill(expect.stringContaining("guest-2")));

  await staff.entries.locator("summary").first().tap();
  for (const colorScheme of ["light", "dark"]) {
    await staff.page.emulateMedia({ colorScheme });
    await staff.expectToFitThePhone();
  }
});

test("an operator's erasure leaves the entry without the person", async ({ chat, page, scripted }) => {
  const desk = await scripted({ more: REFUND_RULES });
  await chat.open(desk);
  await askForRefund(chat, desk, 20);
  await chat.button("Erase this user’s data").click();
  await expect(chat.dialog).toContainText("for 400 days, without the person.");
  await chat.confirm("Erase");
  await expect(chat.turns).toHaveCount(0);

  await page.getByRole("link", { name: "Staff page" }).click();
  await page.getByRole("link", { name: "Ledger" }).click();
  await expect(page.locator(".entry")).toContainText("an erased user");
  await expect(page.getByRole("main")).not.toContainText(chat.user);
  await chat.button("Tiếng Việt").click();
  await expect(page.locator(".entry")).toContainText("Đã thực hiện");
  await chat.expectAccessible();
});

test("the staff page asks for the API key", async ({ staff, scripted }) => {
  const key = "a-key-for-the-browser-tests-0123456789";
  await staff.open(await scripted({ more: REFUND_RULES, env: { AGENT_API_KEY: key } }));
  await staff.enter(key);
  await expect(staff.page.getByText("Nothing is waiting for you.")).toBeVisible();
});
