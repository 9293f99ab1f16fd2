import { expect, HEADLINE, test } from "./support/fixtures.js";
import { call, WRONG_KEY } from "./support/mocks.js";
import { REFUND_RULES, refundThroughApi } from "./support/refunds.js";
import { bodyOf, listen, startEvents } from "./support/server.js";
import { say, startPriced } from "./support/spending.js";

const MARKUP = "<img src=x> **bold**";

test("turns are paged and filtered, and a failed one gives its cause", async ({ staff, scripted }) => {
  const desk = await startPriced(scripted);
  for (let guest = 0; guest < 26; guest++) {
    desk.model.says("Hello.");
    await say(desk, `guest-${guest}`, `Hi ${guest}`);
  }
  desk.model.says(WRONG_KEY);
  await say(desk, "-hugo", "Anyone there?");
  await staff.open(desk, "#turns");
  await expect(staff.turns).toHaveCount(25);
  await staff.expectToFitThePhone();
  await staff.button("Show older turns").tap();
  await expect(staff.turns).toHaveCount(27);
  await staff.turns.last().tap();
  await expect(staff.main).toContainText("concierge replay --user guest-0 --session api");
  await staff.page.goBack();
  await expect(staff.turns.nth(26)).toBeFocused();

  await staff.filter({ User: "guest-3" });
  await expect(staff.turns).toHaveText([/Hi 3.*Hello\..*cost 0\.00342/]);
  await staff.filter({ User: "", Status: "Failed" });
  await expect(staff.turns).toHaveText([/Anyone there\?/]);
  await staff.turns.tap();
  await staff.page.reload();
  await expect(staff.page.locator(".cause")).toContainText(/provider refused the key.*401/);
  await expect(staff.main).toContainText("concierge replay --user='-hugo' --session api");
  await staff.expectToFitThePhone();

  await staff.open(desk, "#turns?actor=gwen&turn=none");
  await expect(staff.main).toContainText("There is no such turn.");
});

test("a timeline has each request as sent, and shows all text as text", async ({ staff, scripted }) => {
  const desk = await startPriced(scripted, REFUND_RULES);
  desk.tools.result = { text: MARKUP };
  desk.model.says(call("refund", { amount: 20, order: MARKUP }));
  desk.model.says(MARKUP);
  const { request_id } = await say(desk, "gwen", MARKUP);
  await staff.open(desk, `#turns?actor=gwen&turn=${request_id}`);
  await expect(staff.steps("call")).toContainText(/refund.*Finished.*args\.amount <= 50.*<img src=x>/s);
  const last = staff.steps("model").nth(1);
  await expect(last).toContainText("scripted · 1,000 tokens in (400 cached), 100 out · cost 0.00342");
  await last.getByText("Request as sent").tap();
  await expect(last).toContainText(/System prompt.*You are a front desk\..*Call: refund.*Result: call-1-0.*look_up/s);
  await last.getByText("Request as JSON").tap();
  expect(JSON.parse(await last.locator(".json").innerText())).toEqual(desk.model.requests[1]);
  await expect(staff.main.locator("img")).toHaveCount(0);
  for (const colorScheme of ["dark", "light"]) {
    await staff.page.emulateMedia({ colorScheme });
    await staff.expectToFitThePhone();
  }
});

test("a card, its decision and its receipt are in their turns", async ({ staff, scripted }) => {
  const desk = await startPriced(scripted, REFUND_RULES);
  await refundThroughApi(desk, "gwen", [200]);
  await staff.open(desk, "#turns");
  await staff.turns.filter({ hasText: "Refund these" }).tap();
  await expect(staff.steps("call")).toContainText(/Held for approval.*Card: Refund.*200/s);
  await staff.page.getByRole("link", { name: "Back to the list" }).tap();
  await staff.turns.filter({ hasText: "answer to a card" }).tap();
  await expect(staff.steps("decision")).toContainText("Approved by gwen");
  await expect(staff.steps("receipt")).toContainText(/Receipt: Refund.*Done/s);
  await staff.expectToFitThePhone();
});

test("a specialist's turn nests in the call that began it", async ({ staff, bundled }) => {
  await say(bundled, "nested", "Remember that I am vegetarian.");
  const { request_id } = await say(bundled, "nested", HEADLINE);
  await staff.open(bundled, `#turns?actor=nested&turn=${request_id}`);
  await expect(staff.steps("model").first()).toContainText("No request is on record");
  const inside = staff.steps("call").locator(".nested").first();
  await inside.getByText(/^Inside /).tap();
  await expect(inside.locator(".recall-moment")).toContainText("vegetarian");
  await expect(inside.locator(".call-moment").first()).toBeVisible();
  await staff.button("Tiếng Việt").tap();
  await staff.page
    .getByText(/^Bên trong /)
    .first()
    .tap();
  await staff.expectToFitThePhone();
});

/** Each provider's events for two replies: one that thinks and calls a tool, then an answer. */
const PROVIDERS = {
  anthropic: [
    [
      { type: "thinking", thinking: "Best to look.", signature: "signed" },
      { type: "tool_use", id: "c1", name: "look_up", input: { what: "tables" } },
    ],
    [{ type: "text", text: "One is free." }],
  ].map((content, place) => [
    { type: "message", role: "assistant", content, stop_reason: place ? "end_turn" : "tool_use" },
  ]),
  "openai-responses": [
    [
      {
        type: "reasoning",
        id: "r1",
        summary: [{ type: "summary_text", text: "Best to look." }],
        encrypted_content: "sealed",
      },
      { type: "function_call", call_id: "c1", name: "look_up", arguments: '{"what":"tables"}' },
    ],
    [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "One is free." }] }],
  ].map((output) => [
    ...(output[0].summary ?? []).map(({ text }) => ({ type: "response.reasoning_summary_text.delta", delta: text })),
    { type: "response.completed", response: { status: "completed", output } },
  ]),
};

for (const [provider, replies] of Object.entries(PROVIDERS))
  test(`a request to ${provider} is readable`, async ({ staff, scripted, own }) => {
    const requests = [];
    const model = await own(
      listen(async (request, response) => {
        requests.push(await bodyOf(request));
        replies[requests.length - 1].forEach(startEvents(response));
        response.end();
      }),
    );
    const desk = await scripted({
      more: `[model]\nprovider = "${provider}"\nname = "other"\nbase_url = "${model.url}"\napi_key_env = "OTHER_KEY"`,
      env: { LONG_TERM_MEMORY: "0", OTHER_KEY: "a-key" },
    });
    const { request_id } = await say(desk, "gwen", "Is a table free?");
    await staff.open(desk, `#turns?actor=gwen&turn=${request_id}`);
    const [first, last] = [staff.steps("model").first(), staff.steps("model").nth(1)];
    await first.getByText("Reasoning", { exact: true }).tap();
    await expect(first).toContainText("Best to look.");
    await last.getByText("Request as sent").tap();
    await expect(last).toContainText(/System prompt.*You are a front desk\./s);
    await expect(last.locator(".sent-messages")).toContainText(
      /Is a table free\?.*ReasoningBest to look\..*Call: look_up · c1.*tables.*Result: c1.*bk-1/s,
    );
    await expect(last).not.toContainText("Other content");
    await last.getByText("Request as JSON").tap();
    expect(JSON.parse(await last.locator(".json").innerText())).toEqual(requests[1]);
  });
