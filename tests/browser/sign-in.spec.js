// Against a real OpenID provider.
import { ChatPage } from "./support/chat-page.js";
import { test as base, expect, watch } from "./support/fixtures.js";
import { startProvider } from "./support/provider.js";
import { approveForManager, askForRefund, REFUND_RULES, refunded } from "./support/refunds.js";
import { gate } from "./support/server.js";
import { startSite } from "./support/site.js";

const ACCOUNTS = { one: { name: "Guest One" }, two: { name: "Duty Manager", roles: ["manager"] } };

const test = base.extend({
  provider: async ({ own }, use) => use(await own(startProvider(ACCOUNTS))),
  site: async ({ own }, use) => use(await own(startSite())),
  desk: async ({ provider, site, scripted }, use) => {
    const desk = await scripted({ env: { ...provider.env, ALLOWED_ORIGINS: site.sibling }, more: REFUND_RULES });
    provider.register(desk);
    site.agent = desk.url;
    await use(desk);
  },
  chat: async ({ page, provider, site, desk }, use) => {
    const problems = watch(page, provider.url, site.sibling, desk.url);
    await use(new ChatPage(page));
    expect(problems).toEqual([]);
  },
});

async function enterAs(page, account) {
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Enter" }).click();
  await expect(page.locator("#app")).toBeVisible();
}

test("a session renews itself, and its expiry loses neither the message nor the place", async ({
  chat,
  page,
  desk,
  provider,
}) => {
  provider.lifetime = 1;
  await page.goto(`${desk.url}/#session=from-a-link`);
  await enterAs(page, "one");
  await expect(chat.button("User: Guest One")).toBeDisabled();
  await expect(page.locator("body")).not.toContainText("sub~");
  const look = async () => (await page.request.get(`${desk.url}/api/sessions`)).status();
  await expect.poll(async () => [await look(), provider.renewals > 0]).toEqual([200, true]);
  // The first round gave no refresh token, so a second asked for the consent.
  expect(provider.signIns).toBe(2);

  // With no stream, the page has to ask for the reply that is under way.
  await page.route(/\/(stream|events)$/, (route) => route.abort());
  const expired = gate();
  desk.model.says(expired, "One.");
  await chat.send("First");
  await expect.poll(() => desk.model.requests.length).toBe(1);
  await provider.revoke();
  await expect(chat.lastTurn).toContainText("Your sign-in has expired.");
  expired.open();
  await chat.ask("Second");
  await chat.box.fill("Half a thought");
  await expect(page.locator("#expiry")).toContainText("Your sign-in has expired.");
  await expect(page.locator("body")).not.toContainText(/connection/i);

  provider.lifetime = 600;
  desk.model.says("Two.");
  await chat.button("Sign in").click();
  // The provider still knows them, so it asks nothing.
  await expect(chat.turns).toHaveText([/First\s*One\./, /Second\s*Two\./]);
  await expect(chat.box).toHaveValue("Half a thought");
  expect(chat.session).toBe("from-a-link");
  expect(desk.model.requests).toHaveLength(2);
});

test("a sign-out leaves nothing for the next person, whose role opens the staff page", async ({
  chat,
  page,
  context,
  desk,
  provider,
}) => {
  await page.goto(desk.url);
  await enterAs(page, "one");
  await askForRefund(chat, desk, 900);
  await approveForManager(chat);
  const other = new ChatPage(await context.newPage());
  await other.page.goto(page.url());
  await other.box.fill("A private draft");

  await chat.button("Sign out").click();
  await chat.button("Leave").click();
  for (const tab of [other.page, page]) {
    await expect(tab.getByRole("main")).toContainText("You have signed out.");
    expect(await tab.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toMatch(/sub~|private/);
  }
  await other.page.close();
  await chat.expectAccessible();
  expect(provider.signIns).toBe(2);

  await page.goto(`${desk.url}/staff#approvals`);
  await chat.button("Sign in").click();
  await enterAs(page, "two");
  await expect(page).toHaveURL(`${desk.url}/staff#approvals`);
  await expect(page.locator("#viewer")).toHaveText("Duty Manager · manager");
  await chat.button("Approve").click();
  await chat.confirm("Approve");
  await expect.poll(() => refunded(desk)).toEqual([900]);
  await page.getByRole("link", { name: "Open the chat" }).click();
  await expect(chat.sidebar).toContainText("Your chats will appear here.");
});

test("another site cannot use the cookie, and a lost cookie or provider starts no loop", async ({
  chat,
  page,
  context,
  desk,
  site,
  provider,
}) => {
  provider.lifetime = 1;
  await page.goto(desk.url);
  await enterAs(page, "one");

  // It is listed, and on the agent's host, so the browser does send the cookie.
  await page.goto(site.sibling);
  const tryCookie = async (url) => {
    await fetch(`${url}/auth/logout`, { method: "POST", mode: "no-cors", credentials: "include" }).catch(String);
    return fetch(`${url}/api/sessions`, { credentials: "include" }).then(({ status }) => status, String);
  };
  expect(await page.evaluate(tryCookie, desk.url)).toContain("Failed to fetch");
  const [answer] = await Promise.all([
    page.waitForEvent("response", (response) => response.request().isNavigationRequest()),
    page.evaluate((url) => location.assign(url), `${desk.url}/api/sessions`),
  ]);
  expect(await answer.request().headerValue("cookie")).toContain("concierge.front-desk.session");
  expect(answer.status()).toBe(401);
  await page.waitForURL(`${desk.url}/api/sessions`);

  provider.isDown = true;
  await expect.poll(async () => (await page.request.get(`${desk.url}/api/info`)).status()).toBe(503);
  await page.goto(desk.url);
  await expect(page.getByRole("status")).toContainText("not available just now");
  provider.isDown = false;
  await expect(chat.button("User: Guest One")).toBeVisible();

  // As in a browser that keeps no session cookie.
  const forStrangers = await (await fetch(`${desk.url}/api/info`)).json();
  await context.route("**/api/info", (route) => route.fulfill({ json: forStrangers }));
  await page.reload();
  await expect(page.getByRole("main")).toContainText("The sign-in was not completed.");
  expect(provider.signIns).toBe(3);
});
