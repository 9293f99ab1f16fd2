// A guest in the chat, and a manager on a phone.
import { startConcierge } from "./support/binary.js";
import { expect, test } from "./support/fixtures.js";
import { approveForManager, askForRefund, REFUND_RULES, refunded } from "./support/refunds.js";

test("of refunds of 20, 200 and 900, a manager decides the last after a crash", async ({ chat, staff, signedIn }) => {
  const desk = await signedIn({ more: REFUND_RULES });
  const [guest, manager] = await Promise.all([desk.as("gwen"), desk.as("mai", ["manager"], "/hotel")]);
  await chat.open(guest);
  await expect(chat.sidebar.getByRole("link", { name: "Staff page" })).toHaveCount(0);

  await askForRefund(chat, desk, 20);
  await expect(chat.card("Done")).toContainText("Allowed by rule 1");

  await askForRefund(chat, desk, 200);
  desk.model.says("It is refunded.");
  await chat.button("Approve").click();
  await expect(chat.card("Done").nth(1)).toContainText("Approved by you");

  await askForRefund(chat, desk, 900);
  await expect(chat.card("Needs your approval")).toContainText("also needs approval from: manager");
  await approveForManager(chat);
  await expect(chat.card("Waiting for manager")).toContainText(/expires on \d+ \w+/);
  await chat.expectAccessible();

  guest.target = manager.target = await desk.crashAndRestart();
  await staff.open(manager);
  for (const text of ["Asked by gwen", "Refund 900, please", "args.amount > 500", "expires on"])
    await expect(staff.card("Waiting for manager")).toContainText(text);
  await expect(staff.page.getByRole("link", { name: /Ledger|Turns|Usage/ })).toHaveCount(0);
  await staff.expectToFitThePhone();
  expect(refunded(desk)).toEqual([20, 200]);

  await staff.button("Approve").tap();
  await staff.field("Reason").fill("Sorry about the noise.");
  await staff.expectToFitThePhone();
  await staff.dialog.getByRole("button", { name: "Approve" }).dblclick();
  await expect(staff.card("Done")).toBeInViewport();
  await expect(staff.main).toContainText("Nothing is waiting for you.");

  await expect(chat.card("Done").nth(2)).toContainText(/Approved by mai \(manager\)\s*Sorry about the noise\./);
  await expect(chat.announcer).toHaveText("Done: Refund Approved by mai (manager) Sorry about the noise.");
  desk.model.says("You are welcome.");
  await chat.ask("Thank you");
  await expect(chat.answer).toHaveText("You are welcome.");
  await expect(chat.card("Done")).toHaveCount(3);
  expect(refunded(desk)).toEqual([20, 200, 900]);
});

test("a refusal and its reason show even if the guest writes first", async ({ chat, page, staff, signedIn }) => {
  const desk = await signedIn({ more: REFUND_RULES });
  await chat.open(await desk.as("gwen"));
  await askForRefund(chat, desk, 900);
  await approveForManager(chat);
  await chat.hide();

  await staff.open(await desk.as("mai", ["manager"]));
  await staff.button("Refuse").tap();
  await staff.field("Reason").fill("The stay was last year.");
  await staff.confirm("Refuse");
  await expect(staff.card("Declined")).toBeVisible();

  desk.model.says("From seven.");
  await chat.ask("What time is breakfast?");
  for (const reopened of [false, true]) {
    if (reopened) await page.reload();
    await expect(chat.card("Declined")).toContainText(/Refused by mai \(manager\)\s*The stay was last year\./);
  }
  expect(refunded(desk)).toEqual([]);
});

test("a manager cannot decide their own request, but can withdraw it", async ({ chat, staff, signedIn }) => {
  const desk = await signedIn({ more: REFUND_RULES });
  const manager = await desk.as("mai", ["manager"]);
  await chat.open(manager);
  await expect(chat.sidebar.getByRole("link", { name: "Staff page" })).toHaveAttribute("href", "staff");
  await askForRefund(chat, desk, 900);
  await approveForManager(chat);
  await staff.open(manager);
  await expect(staff.card("Waiting for manager")).toContainText("You cannot decide this here");
  await expect(staff.button("Approve")).toHaveCount(0);

  await chat.button("Withdraw").click();
  await expect(chat.lastTurn).toContainText("Withdrawn: Refund");
  await expect(chat.card("Declined")).toContainText("Nothing was sent.");
  await expect(staff.card("Waiting for manager")).toHaveCount(0);
  expect(refunded(desk)).toEqual([]);
});

test("a guest is told what the ledger keeps, and has no use for /staff", async ({ chat, staff, signedIn }) => {
  const desk = await signedIn({ more: REFUND_RULES });
  const guest = await desk.as("gwen");
  const kept = "with the user’s name and the messages that led to them, for 400 days.";
  await chat.open(guest);
  await askForRefund(chat, desk, 20);
  await chat.sidebar.getByRole("link").hover();
  await chat.sidebar.getByRole("button", { name: /^Delete chat/ }).click();
  await expect(chat.dialog).toContainText(kept);
  await chat.confirm("Cancel");
  await chat.button("Erase this user’s data").click();
  await expect(chat.dialog).toContainText(kept);

  await staff.open(guest);
  await expect(staff.main).toHaveText(/^This page is for approvers and operators/, { useInnerText: true });
});

test("in the bundled example, a party of twelve needs the manager", async ({ chat, staff, own }) => {
  const restaurant = await own(startConcierge(["up", "managed-restaurant"]));
  await chat.open(restaurant);
  await chat.ask("Book a table for 12 tomorrow at 19:00.");
  await approveForManager(chat);

  await staff.open(restaurant);
  await expect(staff.page.getByText("Book a table for 12 at Quán Ngon 123").first()).toBeVisible();
  await staff.button("Approve").tap();
  await staff.confirm("Approve");
  await expect(chat.card("Done")).toContainText(/bk-[0-9a-f]{8}/);
});
