import { generateKeyPairSync, sign } from "node:crypto";
import { expect, test } from "./support/fixtures.js";
import { listen, sendJson } from "./support/server.js";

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

test("behind a sign-in proxy with a path prefix, the token names the user", async ({
  chat,
  own,
  scripted,
  behindProxy,
}) => {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "one", alg: "RS256", use: "sig" }];
  const issuer = await own(listen((_, response) => sendJson(response, { keys })));
  const claims = { sub: "token-user", iss: issuer.url, aud: "desk", exp: Math.floor(Date.now() / 1000) + 600 };
  const signed = [{ alg: "RS256", typ: "JWT", kid: "one" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;

  const desk = await scripted({ env: { AUTH_JWKS_URL: issuer.url, AUTH_ISSUER: issuer.url, AUTH_AUDIENCE: "desk" } });
  await chat.open(await behindProxy(desk, { prefix: "/hotel/desk", headers: { authorization: `Bearer ${token}` } }));
  const user = chat.sidebar.getByRole("combobox", { name: "User" });
  await expect(user).toHaveValue("token-user");
  await expect(user).toBeDisabled();
  await expect(chat.button("Add a user")).toHaveCount(0);

  desk.model.says("Hello, **you**.");
  await chat.ask("Hello");
  await expect(chat.answer.locator("strong")).toHaveText("you");
  await expect(chat.sidebar.getByRole("link")).toHaveText(["Hello"]);
});
