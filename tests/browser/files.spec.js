import { buffer } from "node:stream/consumers";
import { expect, test } from "./support/fixtures.js";
import { call, WRONG_KEY } from "./support/mocks.js";
import { pdf, picture, textFile } from "./support/samples.js";
import { gate } from "./support/server.js";

const UPLOADS = /\/api\/files\?/;
const TICKET = pdf("ticket.pdf", "Flight VN123 leaves at 09:40");

const lastPrompt = (desk) => JSON.stringify(desk.model.requests.at(-1).messages);

async function expectShown(image) {
  await expect.poll(() => image.evaluate(({ naturalWidth }) => naturalWidth)).toBeGreaterThan(0);
}

async function downloaded(page, button) {
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return { name: download.suggestedFilename(), bytes: await buffer(await download.createReadStream()) };
}

/** What a drag or the clipboard carries. */
function carrying(page, { name, mimeType, buffer }) {
  return page.evaluateHandle(
    ([name, type, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name, { type }));
      return transfer;
    },
    [name, mimeType, [...buffer]],
  );
}

async function pasteText(chat, text) {
  await chat.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await chat.page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await chat.box.press("ControlOrMeta+v");
}

test("a photo goes with no words, behind a key, and is there after a reload", async ({ chat, page, scripted }) => {
  const desk = await scripted({ env: { AGENT_API_KEY: "a-key-for-the-files-test" } });
  const photo = picture("hoá đơn <b>&1.png");
  await page.goto(`${desk.url}/#user=${chat.user}`);
  await chat.enter("a-key-for-the-files-test");
  await chat.attach(photo);
  await expectShown(chat.attachments.locator("img"));
  await expect(chat.button("Take a photo")).toBeHidden();
  await chat.expectAccessible();
  await page.reload();
  await expect(chat.attachments).toContainText([photo.name]);

  desk.model.says(WRONG_KEY);
  await chat.ask("");
  await expect(chat.attachments).toHaveCount(0);
  desk.model.says("It is a bill.");
  await chat.button("Try again").click();
  await expect(chat.answer).toHaveText("It is a bill.");
  await expect(chat.lastTurn).toContainText(photo.name);
  expect(lastPrompt(desk)).toContain("data:image/");

  await page.reload();
  await expectShown(chat.lastTurn.locator(".prompt img"));
  await expect(chat.lastTurn.locator(".bubble")).toHaveCount(0);
  await expect(page.locator("#title")).toContainText(photo.name);
  const { bytes } = await downloaded(page, chat.lastTurn.getByRole("button", { name: photo.name }));
  expect(bytes.equals(photo.buffer)).toBe(true);
  await chat.expectAccessible();
});

test("sending waits for a PDF, and leaves out a file that was removed", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const slow = gate();
  await page.route(UPLOADS, (route) => slow.then(() => route.continue()));
  await chat.open(desk);
  await chat.attach(TICKET, textFile("diary.txt", "Dear diary"));
  await expect(page.getByRole("progressbar", { name: "Uploading ticket.pdf" })).toBeVisible();
  await chat.button("Remove diary.txt").click();
  await expect(chat.box).toBeFocused();
  await chat.box.fill("When do I fly?");
  await chat.box.press("Enter");
  await expect(page.locator("#hint")).toContainText("as soon as its files are uploaded");
  await expect(chat.turns).toHaveCount(0);
  await chat.expectAccessible();

  desk.model.says("At 09:40.");
  slow.open();
  await expect(chat.answer).toHaveText("At 09:40.");
  expect(lastPrompt(desk)).toContain("Flight VN123");
  expect(lastPrompt(desk)).not.toContain("diary");
  await expect(chat.lastTurn.getByRole("list", { name: "Files" })).toContainText("ticket.pdf");
});

test("files are pasted and dropped, ten at most, and stay with their chat", async ({ chat, page, scripted }) => {
  await chat.open(await scripted());
  await chat.box.evaluate(
    (box, clipboardData) => box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true })),
    await carrying(page, picture("pasted.png", 40, 30)),
  );
  const dataTransfer = await carrying(page, TICKET);
  await page.dispatchEvent("#scroller", "dragenter", { dataTransfer });
  await expect(page.getByText("Drop images")).toBeVisible();
  await page.dispatchEvent("#scroller", "drop", { dataTransfer });
  await expect(page.getByText("Drop images")).toBeHidden();
  await expect(chat.attachments).toContainText(["pasted.png", "ticket.pdf"]);

  await chat.attach(...Array.from({ length: 9 }, (_, index) => textFile(`${index}.txt`, `Note ${index}`)));
  await expect(page.locator("#toast")).toContainText("10 files at most");
  await chat.newChat();
  await expect(chat.attachments).toHaveCount(0);
  await page.goBack();
  await expect(chat.attachments).toHaveCount(10);
  await expect(page.getByRole("progressbar")).toHaveCount(0);
});

test("text too long for a message becomes a file, with nothing lost", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const email = `Kính gửi quý khách,\n${"Your room is ready. ".repeat(300)}\nThe door code is 4711.`;
  await chat.open(desk);
  await pasteText(chat, "What is the code?");
  await pasteText(chat, email);
  await expect(chat.box).toHaveValue("What is the code?");
  desk.model.says("4711.");
  await chat.box.press("Enter");
  await expect(chat.answer).toHaveText("4711.");
  const { bytes } = await downloaded(page, chat.lastTurn.getByRole("button", { name: /^text-\d+\.txt/ }));
  expect(String(bytes)).toBe(email);

  // The server takes this for a damaged PDF.
  await pasteText(chat, `%PDF-${email}`);
  await expect(chat.box).toHaveValue(`%PDF-${email}`);
  await chat.box.fill(email);
  await chat.button("Attach this text as a file").click();
  await expect(chat.attachments).toHaveCount(1);
  await expect(chat.box).toHaveValue("");
});

test("a refusal is shown by its file, and a broken upload can be repeated", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await chat.box.fill("Read these");
  const huge = textFile("huge.txt", "a".repeat(33 << 20));
  await chat.attach(textFile("plan.docx", "PK\x03\x04"), textFile("torn.pdf", "%PDF-1.4 torn"), huge);
  await expect(chat.attachments).toContainText([/plan.*not supported/, /torn.*damaged/, /huge.*Too large/]);
  await expect(chat.button("Send")).toBeDisabled();
  await chat.expectAccessible();
  await chat.button("Tiếng Việt").click();
  await expect(chat.attachments.last()).toContainText("Tệp quá lớn");
  await chat.button("English").click();
  for (const name of ["plan.docx", "torn.pdf", "huge.txt"]) await chat.button(`Remove ${name}`).click();

  await page.route(UPLOADS, (route) => route.abort(), { times: 1 });
  await chat.attach(pdf("scan.pdf"));
  await expect(chat.attachments).toContainText("could not be reached");
  await chat.button("Try scan.pdf again").click();
  await expect(chat.attachments).toContainText("a scan with no text");
  desk.model.says("I cannot tell.");
  await chat.ask("Read this");
  await expect(chat.lastTurn.locator(".reply").getByText("scan.pdf")).toHaveCount(1);
  await expect(chat.announcer).toContainText(/I cannot tell.*scan\.pdf/s);
});

test("a message that could not be sent keeps its file", async ({ chat, page, scripted, behindProxy }) => {
  const desk = await scripted();
  const network = await behindProxy(desk, { prefix: "/desk" });
  await chat.open(network);
  await chat.attach(TICKET);
  await expect(chat.announcer).toHaveText("Attached: ticket.pdf.");
  network.cut();
  await chat.send("");
  await expect(chat.lastTurn).toContainText("Not sent yet");
  await expect(chat.sidebar).toContainText("ticket.pdf");
  desk.model.says("At 09:40.");
  network.up = true;
  await expect(chat.answer).toHaveText("At 09:40.");
  await expect(page.getByRole("article")).toHaveCount(1);
  expect(lastPrompt(desk)).toContain("Flight VN123");
});

test("a tool's image is shown, and its other files only download or link", async ({ chat, page, scripted }) => {
  const desk = await scripted();
  const drawing = '<svg xmlns="http://www.w3.org/2000/svg"><text>Hall</text></svg>';
  const blob = Buffer.from(drawing).toString("base64");
  desk.tools.result = {
    text: "The floor plan.",
    more: [
      { type: "image", mimeType: "image/png", data: picture("").buffer.toString("base64") },
      { type: "resource", resource: { uri: "file:///hall.svg", mimeType: "image/svg+xml", blob } },
      { type: "resource_link", name: "terrace.png", mimeType: "image/png", uri: "https://photos.example/terrace.png" },
    ],
  };
  desk.model.says(call("look_up", {}));
  desk.model.says("Here it is.");
  await chat.open(desk);
  await chat.ask("Show me the tables");
  const files = chat.lastTurn.getByRole("list", { name: "Files" });
  await expectShown(files.locator("img"));
  await expect(files.getByRole("link")).toHaveAttribute("href", "https://photos.example/terrace.png");
  await expect(files.getByRole("link")).toContainText("photos.example");
  const { name, bytes } = await downloaded(page, files.getByRole("button", { name: "hall.svg" }));
  expect([name, String(bytes)]).toEqual(["hall.svg", drawing]);
  expect(page.context().pages()).toHaveLength(1);
  await chat.expectAccessible();
});

test("a card names the files that it would send, and an agent's data is folded", async ({ chat, scripted }) => {
  const desk = await scripted();
  await chat.open(desk);
  await chat.attach(TICKET, picture("passport.png", 40, 30));
  const files = ["ticket.pdf", "passport.png"];
  desk.model.says(call("planner", { request: "Change this flight", changes_something: true, files }));
  desk.model.says("Please confirm.");
  await chat.ask("Move my flight");
  await expect(chat.card("Needs your approval").getByRole("listitem")).toContainText(files);
  await chat.expectAccessible();
  await chat.button("Edit").click();
  await expect(chat.dialog.getByRole("listitem")).toContainText(files);
  await chat.confirm("Cancel");

  desk.agent.reply = [
    "Moved.",
    { kind: "data", data: { seat: "<b>12A</b>" } },
    { kind: "file", file: { name: "pass.pdf", uri: "ftp://files.example/pass.pdf" } },
  ];
  desk.model.says("It is moved.");
  await chat.button("Approve").click();
  await expect(chat.answer).toHaveText("It is moved.");
  const data = chat.lastTurn.locator("details", { has: chat.page.getByText("Data", { exact: true }) });
  await expect(data.locator("pre")).toBeHidden();
  await data.locator("summary").click();
  await expect(data.locator("pre")).toContainText('"seat": "<b>12A</b>"');
  await expect(chat.lastTurn.getByRole("link")).toHaveCount(0);
});

test("an answer from the handbook names its source, which opens to the passage", async ({ chat, page, bundled }) => {
  await chat.open(bundled);
  await chat.ask("Is there parking?");
  await page.reload();
  const source = chat.lastTurn.getByRole("list", { name: "Sources" }).getByRole("listitem").first();
  await expect(source.locator("blockquote")).toBeHidden();
  await source.getByText(/guest-handbook\.md · .*Parking/).click();
  await expect(source.locator("blockquote")).toBeVisible();
  await expect(source.locator("blockquote")).toContainText("Motorbikes park free");
  await chat.expectAccessible();
});

test("an agent that keeps no files offers none, and its own limit holds", async ({ chat, page, scripted }) => {
  await page.route("**/api/info", async (route) => {
    const info = await (await route.fetch()).json();
    await route.fulfill({ json: { ...info, files: false, message_chars: 5000 } });
  });
  await chat.open(await scripted());
  await expect(chat.button("Attach files")).toBeHidden();
  await pasteText(chat, "a".repeat(5002));
  await expect(page.locator("#hint")).toContainText("over the limit: 2");
  await expect(chat.button("Attach this text as a file")).toBeHidden();
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true });

  test("the camera takes a photo, and the user hears that no model saw it", async ({ chat, page, bundled }) => {
    await chat.open(bundled);
    const [camera] = await Promise.all([page.waitForEvent("filechooser"), chat.button("Take a photo").tap()]);
    expect(await camera.element().getAttribute("capture")).toBe("environment");
    await camera.setFiles(picture(`${"IMG_2030".repeat(12)}.png`));
    await expectShown(chat.attachments.locator("img"));
    await chat.ask("What is this?");
    await expect(chat.lastTurn.locator(".callout", { hasText: "IMG_2030" })).toHaveCount(1);
    expect(await page.locator("#scroller").evaluate((all) => all.scrollWidth - all.clientWidth)).toBe(0);
    await chat.expectAccessible();
  });
});
