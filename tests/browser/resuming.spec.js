// Whatever happens to the connection, the user gets one reply and the model is asked once.
import { expect, test } from "./support/fixtures.js";
import { call } from "./support/mocks.js";
import { gate } from "./support/server.js";

/** Scripts a reply that waits twice on its way. */
function slowReply({ model }) {
  const [middle, end] = [gate(), gate()];
  model.says("One, ", middle, "two, ", end, "three.");
  return { middle, end };
}

async function expectWholeReplyOnce(chat, { model }) {
  await chat.finished();
  await expect(chat.answer).toHaveText("One, two, three.");
  await expect(chat.turns).toHaveCount(1);
  expect(model.requests).toHaveLength(1);
}

test("a reload in mid-reply picks the same reply up", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const { middle, end } = slowReply(desk);
  await chat.open(desk);
  await chat.send("Count");
  await expect(chat.answer).toHaveText("One,");
  await chat.box.fill("half a thought");

  await page.reload();
  await expect(chat.answer).toHaveText("One,");
  await expect(chat.box).toHaveValue("half a thought");
  middle.open();
  await expect(chat.answer).toHaveText("One, two,");
  end.open();
  await expectWholeReplyOnce(chat, desk);
});

test("a lost network resumes after the last event", async ({ chat, scripted, behindProxy }) => {
  const desk = await scripted();
  const network = await behindProxy(desk);
  const { middle, end } = slowReply(desk);
  await chat.open(network);
  await chat.send("Count");
  await expect(chat.answer).toHaveText("One,");

  network.cut();
  await expect(chat.lastTurn).toContainText("Connection lost.");
  middle.open();
  network.up = true;
  await expect(chat.answer).toHaveText("One, two,");
  await expect(chat.lastTurn).not.toContainText("Connection lost.");
  end.open();
  await expectWholeReplyOnce(chat, desk);
});

test("a message sent with no network survives a reload", async ({ chat, page, scripted, behindProxy }) => {
  const desk = await scripted();
  const network = await behindProxy(desk);
  desk.model.says("One, two, three.");
  await chat.open(network);
  network.cut();
  await chat.send("Count");
  await expect(chat.lastTurn).toContainText("Not sent yet.");

  const address = page.url();
  await page.goto("about:blank");
  network.up = true;
  await page.goto(address);
  await expectWholeReplyOnce(chat, desk);
});

test("a server that is killed in mid-reply finishes it after a restart", async ({ chat, scripted, behindProxy }) => {
  const desk = await scripted();
  const network = await behindProxy(desk);
  desk.model.says("A first draft", gate());
  desk.model.says("The whole answer.");
  await chat.open(network);
  await chat.send("Count");
  await expect(chat.answer).toHaveText("A first draft");
  network.target = await desk.crashAndRestart();
  await chat.finished();
  await expect(chat.answer).toHaveText("The whole answer.");
  await expect(chat.turns).toHaveCount(1);
});

test("Stop cancels the reply in the server", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  slowReply(desk);
  await chat.open(desk);
  await chat.send("Count");
  await expect(chat.answer).toHaveText("One,");
  await chat.button("Stop").click();
  await expect(chat.lastTurn).toContainText("Stopped.");
  await expect.poll(() => desk.model.abandoned).toBe(1);

  await page.reload();
  await expect(chat.lastTurn).toContainText("Stopped.");
  await expect(chat.answer).toHaveText("One,");
  desk.model.says("Still here.");
  await chat.ask("Hello?");
  await expect(chat.answer).toHaveText("Still here.");
});

test("a double click on Send does not stop the reply", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const { middle, end } = slowReply(desk);
  await chat.open(desk);
  await chat.box.fill("Count");
  await page.locator("#send").dblclick({ delay: 50 });
  await expect(chat.answer).toHaveText("One,");
  middle.open();
  end.open();
  await expectWholeReplyOnce(chat, desk);
});

test("a chat that was opened offline loads by itself", async ({ chat, scripted, behindProxy }) => {
  const desk = await scripted();
  const network = await behindProxy(desk);
  desk.model.says("Hello there.");
  await chat.open(network);
  await chat.ask("Hello");
  await chat.newChat();
  await expect(chat.sidebar.getByRole("link")).toHaveText(["Hello"]);
  network.cut();
  await chat.sidebar.getByRole("link").click();
  await expect(chat.page.locator("#welcome")).toContainText("This chat could not be loaded.");
  network.up = true;
  await expect(chat.answer).toHaveText("Hello there.");
});

for (const streams of ["502", "buffer"]) {
  test(`with streams broken by a proxy (${streams}), the plain route gives the same turn`, async ({
    chat,
    page,
    scripted,
    behindProxy,
  }) => {
    const desk = await scripted();
    const network = Object.assign(await behindProxy(desk), { streams });
    desk.model.says(call("look_up", {}));
    desk.model.says("Found it.");
    await page.clock.install();
    await chat.open(network);
    await chat.send("Look it up");
    await expect.poll(() => desk.model.requests).toHaveLength(2);
    await page.clock.fastForward(8000);

    await expect(chat.answer).toHaveText("Found it.");
    await expect(chat.step("Look up")).toContainText("finished");
    expect(network.requests.map(({ path }) => path)).toContain("/invocations");
    expect(desk.tools.calls).toHaveLength(1);
    expect(desk.model.requests).toHaveLength(2);
  });
}

test("without streams, a reload still finds the reply and Stop still stops it", async ({
  chat,
  page,
  scripted,
  behindProxy,
}) => {
  const desk = await scripted();
  const network = Object.assign(await behindProxy(desk), { streams: "502" });
  const { middle, end } = slowReply(desk);
  await chat.open(network);
  await chat.send("Count");
  await expect.poll(() => desk.model.requests).toHaveLength(1);
  await page.reload();
  await expect(chat.button("Stop")).toBeVisible();
  middle.open();
  end.open();
  await expectWholeReplyOnce(chat, desk);

  slowReply(desk);
  await chat.send("Count again");
  await expect.poll(() => desk.model.requests).toHaveLength(2);
  await chat.box.press("Escape");
  await expect(chat.lastTurn).toContainText("Stopped.");
});
