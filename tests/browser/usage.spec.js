import { expect, test } from "./support/fixtures.js";
import { say, startPriced } from "./support/spending.js";

test("usage is charted, listed and filtered", async ({ staff, scripted }) => {
  const desk = await startPriced(scripted);
  for (const user of ["gwen", "gwen", "hugo"]) {
    desk.model.says("Hello.");
    await say(desk, user, "Hi");
  }
  const { page } = staff;
  await staff.open(desk, "#usage");
  await expect(staff.main.getByRole("definition")).toHaveText(["3,000", "1,200", "40%", "300", "3", "0.0103"]);
  await expect(page.locator(".column")).toHaveAttribute("title", /: 3,300$/);
  await expect(page.locator(".bar-name")).toHaveText(["gwen", "hugo", "front-desk", "scripted"]);
  const [gwen, hugo] = await page.locator(".bar .input").evaluateAll((bars) => bars.map((bar) => bar.offsetWidth));
  expect(gwen / hugo).toBeCloseTo(2, 0);

  for (const summary of await page.getByText("Figures as a table").all()) await summary.tap();
  await page.getByRole("radio", { name: "Cost" }).check();
  await expect(page.locator(".bar-value")).toHaveText(["0.00684", "0.00342", "0.0103", "0.0103"]);
  const row = page.getByRole("table", { name: "By user" }).getByRole("row", { name: "hugo" });
  await expect(row.getByRole("cell")).toHaveText(["1,000", "400", "40%", "100", "1", "0.00342"]);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await staff.expectToFitThePhone();
  }

  await staff.filter({ User: "hugo" });
  await page.reload();
  await expect(staff.main.getByRole("definition").first()).toHaveText("1,000");
  await staff.filter({ "Last day": "2020-01-31" });
  await expect(staff.main).toContainText("No call to a model was counted from 2 Jan 2020 to 31 Jan 2020.");
  await staff.filter({ "First day": "2020-02-01" });
  await expect(staff.main).toContainText("since must not be after until");
});

test("usage without a price, and of an erased user, says so", async ({ staff, scripted }) => {
  const desk = await scripted();
  desk.model.says("Hello.");
  await say(desk, "gwen", "Hi");
  await staff.page.request.delete(`${desk.url}/api/actors/gwen`, { failOnStatusCode: true });
  await staff.open(desk, "#usage");
  await staff.page.getByRole("radio", { name: "Cost" }).check();
  await expect(staff.main).toContainText("None of these calls has a cost.");
  await expect(staff.page.locator(".bar-name").first()).toHaveText("Erased users");
  await staff.button("Tiếng Việt").tap();
  await expect(staff.page.getByRole("heading", { name: "Theo ngày" })).toBeVisible();
  await staff.expectToFitThePhone();
});

test("a user past the daily limit is told so", async ({ chat, staff, scripted }) => {
  const desk = await startPriced(scripted, "[limits]\ntokens_per_user_per_day = 1000");
  desk.model.says("Hello.");
  await chat.open(desk);
  await chat.ask("Hi");
  await chat.ask("Hi again");
  await expect(chat.lastTurn).toContainText("You have reached your limit for today.");
  await chat.page.reload();
  await expect(chat.lastTurn).toContainText("You have reached your limit for today.");
  await expect(chat.status.getByRole("listitem").first()).toHaveText("scripted");
  expect(desk.model.requests).toHaveLength(1);

  await staff.open(desk, "#turns");
  await expect(staff.turns.first()).toContainText("The user’s tokens for the day were used up.");
});

test("a 429 for the daily limit is not retried like a rate limit", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  let attempts = 0;
  await page.route(/\/(invocations|api\/chat\/stream)$/, (route) => {
    attempts++;
    return route.fulfill({ status: 429, json: { error: "Over the limit.", cause: "over_budget" } });
  });
  await chat.send("Hi");
  await expect(chat.lastTurn).toContainText(/You have reached your limit for today\..*only if you send it/);
  const made = attempts;
  await page.reload();
  await expect(chat.lastTurn).toContainText("You have reached your limit for today.");
  await page.waitForTimeout(4000);
  expect(attempts).toBe(made);
});
