// A hotel's rules for refunds, and the steps that bring a refund to its manager.
import { expect } from "@playwright/test";
import { call } from "./mocks.js";

export const REFUND_RULES = `
[[rules]]
tool = "refund"
when = "args.amount <= 50"
then = "allow"

[[rules]]
tool = "refund"
when = "args.amount > 500"
then = "ask"
approver = "manager"
expires = "48h"

[ledger]
keep_days = 400
`;

export async function askForRefund(chat, desk, amount) {
  desk.model.says(call("refund", { amount }));
  desk.model.says("I have noted that.");
  await chat.ask(`Refund ${amount}, please`);
}

export async function approveForManager(chat) {
  await chat.button("Approve").click();
  await expect(chat.card("Waiting for manager")).toBeVisible();
  await chat.finished();
}

/** Without a page: one user asks for several refunds, and says yes to each that needs it. */
export async function refundThroughApi(desk, user, amounts) {
  const post = async (body) => {
    const headers = { "X-GreenNode-AgentBase-User-Id": user, "X-GreenNode-AgentBase-Session-Id": "api" };
    const response = await fetch(`${desk.url}/invocations`, { method: "POST", headers, body: JSON.stringify(body) });
    expect(response.status).toBe(200);
    return response.json();
  };
  desk.model.says(...amounts.map((amount) => call("refund", { amount })));
  desk.model.says("I have noted that.");
  const { approvals } = await post({ message: "Refund these, please" });
  if (approvals.length) await post({ decisions: approvals.map(({ id }) => ({ id, approve: true })) });
  return approvals;
}

export function refunded({ tools }) {
  return tools.calls.map((sent) => sent.arguments.amount);
}
