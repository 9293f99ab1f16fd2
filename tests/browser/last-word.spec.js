import { expect, test } from "./support/fixtures.js";
import { busyFor, consult, CUT } from "./support/mocks.js";

test("a dropped answer and question are shown, and a false claim is corrected", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.agent.reply = ["Day one: **the citadel**.\n\nWhich hotel are you at?"];
  desk.model.says(consult("planner", "Two days in Hue"));
  desk.model.says("I have booked your trip.");
  await chat.open(desk);
  await chat.ask("Plan Hue");

  await expect(chat.lastTurn.locator(".specialist strong")).toBeVisible();
  await expect(chat.lastTurn.locator(".callout")).toHaveText([
    /^Nothing was booked, changed, cancelled or refunded/,
    "Planner asks: Which hotel are you at?",
  ]);
  await chat.expectAccessible();
});

test("a busy model is waited for, and a cut answer is marked", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.model.says(busyFor(2));
  desk.model.says("The deposit is 1,5", CUT);
  await chat.open(desk);
  await chat.send("What is the deposit?");

  await expect(chat.lastTurn).toContainText("The model is busy");
  await expect(chat.lastTurn).toContainText("This answer was cut short.");
  desk.model.says(busyFor(3600));
  await chat.ask("And the rest?");
  await expect(chat.lastTurn).toContainText("The model is busy. Try again in a minute.");
});
