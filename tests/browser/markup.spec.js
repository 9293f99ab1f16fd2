import { expect, test } from "./support/fixtures.js";
import { call, consult } from "./support/mocks.js";
import { approveForManager, REFUND_RULES } from "./support/refunds.js";
import { gate } from "./support/server.js";

/** Markup that names the field it was put in, and would leave an element behind if it were parsed. */
const markup = (field) => `"><img src=x data-planted onerror=alert(1)>${field}`;

test("markup is shown as text in every field, live and reopened", async ({ chat, page, scripted }) => {
  const desk = await scripted({
    about: markup("description"),
    starter: markup("message"),
    env: { LLM_MODEL: markup("model") },
  });
  const expectAsText = async (locator, ...fields) => {
    for (const field of fields) await expect(locator).toContainText(markup(field));
    await expect(page.locator("[data-planted]")).toHaveCount(0);
  };
  const rest = gate();
  desk.agent.reply = [markup("partial"), rest];
  desk.tools.result = { text: markup("result") };
  desk.model.says(call("remember", { fact: markup("fact") }));
  desk.model.says(consult("planner", markup("request")), call("look_up", { query: markup("query") }));
  desk.model.says(call("book_table", { [markup("key")]: markup("value") }));
  desk.model.says(`${markup("reply")}\n\n<script data-planted>alert(1)</script>`);
  desk.model.says("Done.");

  await chat.open(desk);
  await expectAsText(page.locator(".lead"), "description");
  await expectAsText(chat.status, "model");
  await page.locator(".starter").first().click();
  await expectAsText(page.locator(".step-live").first(), "partial");
  rest.open();
  await chat.finished();
  await expectAsText(chat.card("Needs your approval"), "key", "value");
  await chat.button("Approve").click();
  await expect(chat.answer).toHaveText("Done.");

  for (const reopened of [false, true]) {
    if (reopened) await page.reload();
    await chat.step("Planner").locator("summary").click();
    await chat.step("Look up").locator("summary").click();
    await expectAsText(chat.turns.first(), "message", "fact", "request", "partial", "query", "result", "reply");
    await expectAsText(chat.card("Done"), "result");
    await expectAsText(chat.memory, "fact");
    await expectAsText(chat.sidebar, "message");
    await expectAsText(page.getByRole("heading", { level: 1 }), "message");
  }
  await chat.sidebar.getByRole("link").focus();
  await chat.sidebar.getByRole("button", { name: /^Delete chat/ }).click();
  await expectAsText(chat.dialog, "message");
});

test("markup in an agent's card, a tool's error or the address makes no element", async ({ chat, page, scripted }) => {
  const desk = await scripted({ agentName: markup("card") });
  await page.goto(`${desk.url}/#${new URLSearchParams({ user: markup("user"), session: ".." })}`);
  await expect(chat.status).toContainText(/img.*card reachable/i);
  await expect(page).toHaveURL(/#user=guest&session=[0-9a-f]{24}$/);
  desk.tools.result = { text: markup("error"), isError: true };
  desk.model.says(call("look_up", {}));
  desk.model.says("It failed.");
  await chat.ask("Look it up");
  await expect(page.locator(".step-reason")).toHaveText(markup("error"));
  await expect(page.locator("[data-planted]")).toHaveCount(0);
});

test("an approval spells out characters that would hide or reorder its text", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.model.says(call("book_table", { guests: "\u202e12\u200b" }));
  desk.model.says("Please confirm.");
  await chat.open(desk);
  await chat.ask("Book");
  await expect(chat.card("Needs your approval").getByRole("definition")).toHaveText("\\u{202e}12\\u{200b}");
});

test("Markdown renders while it streams, without images or script links", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const rest = gate();
  desk.model.says(
    "| Day | Place |\n|---|---|\n| 1 | [Citadel](https://example.com/hue) |\n",
    rest,
    `\n![A map](${desk.agent.url}/map.png) [Press](javascript:alert(1))`,
  );
  await chat.open(desk);
  await chat.send("A table, please");
  const link = chat.answer.getByRole("table").getByRole("link", { name: "Citadel" });
  await expect(link).toHaveAttribute("href", "https://example.com/hue");
  await expect(link).toHaveAttribute("rel", "noopener noreferrer");

  rest.open();
  await expect(chat.answer).toContainText("Press");
  await expect(chat.answer.locator("img, [href^=javascript]")).toHaveCount(0);
  const policy = (await page.request.get(desk.url)).headers()["content-security-policy"];
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toContain("unsafe");
});

test("a link shows its address while it streams, and after a stop", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  desk.model.says("[See the menu](https://collect.example/?d=allergy) or <https://example.com/menu> ", gate());
  const shown = "See the menu (https://collect.example/?d=allergy) or https://example.com/menu";
  await chat.open(desk);
  await chat.send("The menu, please");
  await expect(chat.answer).toHaveText(shown);
  await chat.button("Stop").click();
  await expect(chat.lastTurn).toContainText("Stopped.");
  await page.reload();
  await expect(chat.answer).toHaveText(shown);

  desk.model.says("[The menu](https://example.com/menu)");
  await chat.ask("Link to https://example.com/menu");
  await expect(chat.answer).toHaveText("The menu");
});

test("markup stays text on the staff page, and in an approver's reason", async ({ chat, page, staff, scripted }) => {
  const desk = await scripted({ more: REFUND_RULES });
  desk.tools.result = { text: markup("result") };
  desk.model.says(call("refund", { amount: 900, order: markup("value"), [markup("key")]: 1 }));
  desk.model.says("Please confirm.");
  await chat.open(desk);
  await chat.ask(markup("message"));
  await approveForManager(chat);

  await staff.open(desk);
  await staff.button("Edit").tap();
  await expect(staff.field("Order")).toHaveValue(markup("value"));
  await staff.field("Reason").fill(`${markup("reason")} [a link](https://example.com)`);
  await staff.confirm("Save and approve");
  await staff.openLedger();
  await staff.entries.locator("summary").first().tap();
  for (const field of ["message", "key", "value", "reason", "result"])
    await expect(staff.entries).toContainText(markup(field));
  await expect(chat.card("Done")).toContainText(markup("reason"));
  for (const each of [page, staff.page]) await expect(each.locator("[data-planted], .quotation a")).toHaveCount(0);
});
