import { expect, test } from "./support/fixtures.js";
import { call, consult, MODEL_ERROR, WRONG_KEY } from "./support/mocks.js";
import { gate } from "./support/server.js";

test("parallel calls show their requests, a partial answer, results and a timeline", async ({ chat, scripted }) => {
  const desk = await scripted();
  const rest = gate();
  desk.agent.reply = ["Day one: **the citadel**.", rest, " Day two: the river."];
  desk.model.says(consult("planner", "Two days in Hue"), call("look_up", { city: "Hue" }));
  desk.model.says("Enjoy Hue.");
  await chat.open(desk);
  await chat.send("Plan Hue");

  const [planner, lookUp] = [chat.step("Planner"), chat.step("Look up")];
  await expect(planner).toContainText("Two days in Hue");
  await expect(planner.locator(".step-live strong")).toHaveText("the citadel");
  await expect(lookUp).toContainText("city: Hue");
  await expect(lookUp).toContainText("finished");
  await expect(planner).toContainText("running");
  await chat.expectAccessible();

  rest.open();
  await expect(chat.answer).toHaveText("Enjoy Hue.");
  await expect(chat.lastTurn).toContainText(/1 agent and 1 tool\s*in parallel/);
  const barWidth = async (step) => (await step.locator(".step-bar").boundingBox()).width;
  expect(await barWidth(planner)).toBeGreaterThan(await barWidth(lookUp));
  await planner.locator("summary").click();
  await expect(planner.locator(".step-detail")).toContainText("Day one: the citadel. Day two: the river.");
});

test("an agent that goes down fails its step, and a retry reaches it once it is back", async ({ chat, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await expect(chat.status).toContainText("Planner reachable");
  desk.agent.down = true;
  desk.model.says(consult("planner", "Two days in Hue"));
  desk.model.says("The planner is not answering.");
  await chat.ask("Plan Hue");
  await expect(chat.step("Planner")).toContainText("It may still have been carried out.");
  await expect(chat.status).toContainText("Planner · unreachable");

  desk.agent.down = false;
  desk.model.says(consult("planner", "Two days in Hue"));
  desk.model.says("Please confirm.");
  await chat.button("Try again").click();
  // The first request may have arrived, so the server asks before it repeats it.
  await expect(chat.card("Needs your approval")).toContainText("An earlier attempt may have gone through.");
  desk.model.says("Here it is.");
  await chat.button("Approve").click();
  await expect(chat.answer).toHaveText("Here it is.");
  await expect(chat.step("Planner").last()).toContainText("finished");
  expect(desk.agent.requests).toEqual([
    "Two days in Hue\n\nThe user has confirmed this request. Carry it out now, without asking again.",
  ]);
});

test("a failed part says why, and its retry leaves a card open", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.tools.result = { text: "The guide is closed.", isError: true };
  desk.model.says(call("look_up", {}), call("book_table", { time: "19:00" }));
  desk.model.says("Please confirm.");
  await chat.open(desk);
  await chat.ask("Look it up and book");
  await expect(chat.step("Look up").locator(".step-reason")).toHaveText("The guide is closed.");
  await expect(chat.lastTurn).toContainText("could not be completed: Look up.");
  await chat.expectAccessible();

  desk.model.says("Trying.");
  await chat.button("Try again").click();
  await expect(chat.lastTurn).toContainText(/Please try this part again: Look up\..*Trying\./);
  await expect(chat.button("Approve")).toBeEnabled();
});

test("the status strip names an agent that is down from the start, until it is up", async ({ chat, page, scripted }) => {
  const desk = await scripted({ agentDown: true });
  await chat.open(desk);
  await expect(chat.status).toContainText("Planner · unreachable");
  await expect(chat.status).toContainText("Tables reachable");
  await expect(chat.status).not.toContainText("Offline planner");

  desk.agent.down = false;
  // Spares the wait for the server's own next attempt.
  await page.request.get(`${desk.url}/ready`);
  await expect(chat.status).toContainText("Planner reachable");
});

test("a failed turn gives its reference and can be tried again", async ({ chat, scripted }) => {
  const desk = await scripted();
  desk.model.says(MODEL_ERROR);
  await chat.open(desk);
  await chat.ask("Hello");
  await expect(chat.lastTurn).toContainText(/Something went wrong.*Reference: [0-9a-f]{12}/);

  desk.model.says("Hello again.");
  await chat.button("Try again").click();
  await expect(chat.answer).toHaveText("Hello again.");
});

test("a refused key is named in the reply and in the strip, until a call works", async ({ chat, scripted }) => {
  const desk = await scripted({ env: { LONG_TERM_MEMORY: "0" } });
  desk.model.says(WRONG_KEY);
  await chat.open(desk);
  await chat.ask("Hello");
  await expect(chat.lastTurn).toContainText("refused this server’s key. Tell whoever runs it.");
  await expect(chat.status).toContainText("scripted · key refused");
  desk.model.says("Hello again.");
  await chat.button("Try again").click();
  await expect(chat.status.getByRole("listitem").first()).toHaveText("scripted");
});

test("a model that hangs is called slow, and then silent", async ({ chat, scripted }) => {
  const desk = await scripted({ env: { LLM_TIMEOUT_SECONDS: "18", LONG_TERM_MEMORY: "0" } });
  desk.model.says("One, ", gate());
  await chat.open(desk);
  await chat.send("Count");
  await expect(chat.answer).toHaveText("One,");
  await expect(chat.lastTurn).toContainText(/The model has been silent for 1\d s\. You can wait, or stop/);
  await expect(chat.lastTurn).toContainText("The model did not answer in time.");
  await expect(chat.status).toContainText("scripted · not answering");
});

test("a message over the rate limit stays on the page with a retry", async ({ chat, page, scripted }) => {
  const desk = await scripted({ env: { TURNS_PER_MINUTE: "1" } });
  desk.model.says("First answer.");
  await chat.open(desk);
  await chat.ask("One");
  await chat.ask("Two");
  await expect(chat.lastTurn).toContainText(/Two.*Too many messages.*Try again/);
  await page.reload();
  await expect(chat.lastTurn).toContainText(/Two.*Too many messages.*Try again/);
  expect(desk.model.requests).toHaveLength(1);
});
