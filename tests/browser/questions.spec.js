import { resolve } from "node:path";
import { expect, test } from "./support/fixtures.js";
import { call } from "./support/mocks.js";

const SERVER = resolve(import.meta.dirname, "../../node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const EVERYTHING = `[mcp.everything]\ncommand = ${JSON.stringify([process.execPath, SERVER, "stdio"])}`;

const GUEST = {
  message: "Who is the <b>table</b> **for**?",
  requestedSchema: {
    type: "object",
    properties: {
      name: { type: "string", title: "Name", description: "As on your <i>card</i>", minLength: 2, maxLength: 20 },
      email: { type: "string", format: "email" },
      site: { type: "string", format: "uri" },
      birthday: { type: "string", format: "date" },
      arrival: { type: "string", format: "date-time", default: "2030-05-04T12:00:00Z" },
      guests: { type: "integer", minimum: 1, maximum: 8, default: 2 },
      budget: { type: "number" },
      terrace: { type: "boolean" },
      floor: { type: "string", enum: ["f1", "f2"], enumNames: ["Ground", "Roof"] },
      view: { type: "string", oneOf: [{ const: "v1", title: "Sea" }], default: "v1" },
      extras: { type: "array", items: { type: "string", enum: ["cake", "flowers"] }, default: ["cake"] },
      diets: {
        type: "array",
        maxItems: 1,
        items: { anyOf: ["Vegan", "Halal"].map((title) => ({ const: title.toLowerCase(), title })) },
      },
    },
    required: ["name"],
  },
};

test.use({ timezoneId: "Asia/Ho_Chi_Minh" });

/** Approves a write, and returns the card of the question that it then asks. */
async function reachQuestion(chat, desk, write) {
  desk.model.says(write);
  desk.model.says("Please confirm.");
  await chat.open(desk);
  await chat.ask("Go ahead");
  await chat.button("Approve").click();
  const card = chat.card("Needs your answer");
  await expect(card).toBeVisible();
  await chat.finished();
  return card;
}

test("a form takes each kind of field, and keeps what was typed", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  desk.tools.question = GUEST;
  const card = await reachQuestion(chat, desk, call("book_table", {}));
  const [name, send] = [card.getByLabel("Name (required)"), card.getByRole("button", { name: "Send" })];
  await expect(card).toContainText(`Tables asks${GUEST.message}`);
  await expect(card).not.toContainText("Not sent");
  await expect(chat.card("Answered")).not.toContainText("agent");
  await expect(name).toHaveAccessibleDescription("As on your <i>card</i>");
  await expect(card.getByLabel("Arrival")).toHaveValue("2030-05-04T19:00");
  await send.click();
  await expect(name).toBeFocused();

  // The browser counts two characters here, and the server one.
  await name.fill("😀");
  for (const [label, bad, good] of [
    ["Email", "an", "an@example.com"],
    ["Site", "an", ""],
    ["Guests", "9", "4"],
  ]) {
    await card.getByLabel(label).fill(bad);
    await send.click();
    await expect(card.getByLabel(label)).toBeFocused();
    await card.getByLabel(label).fill(good);
  }
  await card.getByLabel("Birthday").fill("1990-02-03");
  await card.getByLabel("Budget").fill("12.5");
  await card.getByLabel("Terrace").selectOption("No");
  await card.getByLabel("Floor").selectOption("Roof");
  await card.getByLabel("cake").uncheck();
  await card.getByLabel("Vegan").check();
  await card.getByLabel("Halal").check();
  await send.click();
  await expect(card.getByLabel("Vegan")).toHaveJSProperty("validationMessage", "Choose at most 1.");
  await card.getByLabel("Vegan").uncheck();
  await send.click();
  await expect(card.locator(".callout")).toContainText("Name must be at least 2 characters");
  await expect(card.locator(".callout")).toBeInViewport();
  await expect(name).toHaveValue("😀");
  await chat.expectAccessible();
  await page.reload();
  await expect(name).toHaveValue("😀");

  // A turn from another client moves the card in the middle of a word.
  await name.fill("Lê A");
  desk.model.says("From seven.");
  await chat.postElsewhere(desk, { message: "What time is breakfast?", keep_approvals: true });
  await expect(chat.answer).toHaveText("From seven.");
  await page.keyboard.type("n");
  await chat.button("Tiếng Việt").click();
  await expect(chat.card("Cần bạn trả lời").getByLabel("Name (bắt buộc)")).toHaveValue("Lê An");
  await chat.button("English").click();

  desk.model.says("Booked.");
  await send.click();
  await expect(chat.card("Done")).toContainText("bk-1");
  await expect(chat.lastTurn).toContainText("Answered: Book table");
  const typed = { name: "Lê An", email: "an@example.com", birthday: "1990-02-03", guests: 4, budget: 12.5 };
  const chosen = { terrace: false, floor: "f2", view: "v1", extras: [], diets: ["halal"] };
  const content = { ...typed, ...chosen, arrival: "2030-05-04T12:00:00.000Z" };
  expect(desk.tools.answers).toEqual([{ action: "accept", content }]);
});

test("a declined question goes back to its server", async ({ chat, scripted }) => {
  const desk = await scripted({ more: EVERYTHING });
  const card = await reachQuestion(chat, desk, call("trigger-elicitation-request", {}));
  await expect(chat.lastTurn.locator(".step")).toContainText("asked you a question");
  desk.model.says("I told it no.");
  await card.getByRole("button", { name: "Decline" }).click();
  await expect(chat.card("Answered").last()).toContainText("User declined to provide");
  await expect(chat.lastTurn).not.toContainText(/Nothing was sent|Approved by/);
  await expect(chat.announcer).toContainText("I told it no.");
  await expect(chat.announcer).not.toContainText("Approved by");
});

test("a link shows its host, and opens apart from the chat", async ({ chat, context, scripted }) => {
  const desk = await scripted({ more: EVERYTHING });
  const url = `${desk.url}/health`;
  const card = await reachQuestion(chat, desk, call("trigger-url-elicitation", { url }));
  const link = card.getByRole("link", { name: `Open ${new URL(url).host}` });
  await expect(link).toHaveAttribute("rel", "noopener noreferrer");
  await chat.expectAccessible();
  const [tab] = await Promise.all([context.waitForEvent("page"), link.click()]);
  await expect(tab).toHaveURL(url);
  await tab.close();
  desk.model.says("That is done.");
  await chat.button("Continue").click();
  await expect(chat.card("Done")).toContainText("User completed the URL elicitation");
});

test("“Approve all” leaves a question open, and its expiry leaves the outcome unknown", async ({
  chat,
  page,
  scripted,
}) => {
  const desk = await scripted();
  desk.tools.question = GUEST;
  await page.clock.install();
  const card = await reachQuestion(chat, desk, call("book_table", {}));
  desk.tools.question = null;
  desk.model.says(call("refund", { amount: 1 }), call("refund", { amount: 2 }));
  desk.model.says("Please confirm.");
  await chat.ask("Can you refund these too?");
  desk.model.says("Refunded.");
  const posted = page.waitForRequest((request) => request.postData()?.includes('"decisions"'));
  await chat.button("Approve all").click();
  expect((await posted).postDataJSON().decisions).toHaveLength(2);
  await expect(chat.card("Done")).toHaveCount(2);
  await expect(card).toBeVisible();

  // Each response sets the page's clock right again, and one may still be on its way.
  await page.route("**/api/**", (route) => route.abort());
  await expect(async () => {
    await page.clock.fastForward("48:00:00");
    await expect(chat.card("Outcome unknown")).toBeVisible({ timeout: 1000 });
  }).toPass();
  await expect(page.getByText("Nothing was sent")).toHaveCount(0);
});

test("a running tool shows its latest progress", async ({ chat, scripted }) => {
  const desk = await scripted({ more: EVERYTHING });
  desk.model.says(call("trigger-long-running-operation", { duration: 6, steps: 3 }));
  desk.model.says("It has run.");
  await chat.open(desk);
  await chat.send("Run it");
  const progress = chat.step("Trigger long running operation").locator(".step-progress");
  await expect(progress).toHaveText("33%");
  await expect(progress).toHaveText("67%");
  await chat.finished();
  await expect(progress).toBeHidden();
});
