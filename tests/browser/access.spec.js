import { expect, test } from "./support/fixtures.js";

const KEY = "a-key-for-the-browser-tests-0123456789";

test("a wrong key is refused, and the right one is asked for once in each tab", async ({
  chat,
  page,
  context,
  scripted,
}) => {
  const desk = await scripted({ env: { AGENT_API_KEY: KEY } });
  await page.goto(desk.url);
  for (const wrong of ["not-the-key", "chìa khóa đỏ"]) {
    await page.reload();
    await chat.enter(wrong);
    await expect(chat.dialog).toContainText("That key was not accepted.");
  }
  await chat.expectAccessible();
  await page.keyboard.press("Escape");
  await chat.enter(KEY);

  desk.model.says("Welcome in.");
  await chat.ask("Hello");
  await page.reload();
  await expect(chat.answer).toHaveText("Welcome in.");
  await expect(chat.dialog).toHaveCount(0);

  const otherTab = await context.newPage();
  await otherTab.goto(page.url());
  await expect(otherTab.getByRole("dialog")).toContainText("Enter the API key");
});

test("behind a sign-in proxy with a path prefix, the token names the user", async ({ chat, signedIn }) => {
  const desk = await signedIn();
  await chat.open(await desk.as("token-user", [], "/hotel/desk"));
  await expect(chat.button("User: token-user")).toBeDisabled();
  await expect(chat.button("Add a user")).toHaveCount(0);

  desk.model.says("Hello, **you**.");
  await chat.ask("Hello");
  await expect(chat.answer.locator("strong")).toHaveText("you");
  await expect(chat.sidebar.getByRole("link")).toHaveText(["Hello"]);
});
