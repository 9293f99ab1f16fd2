import { text } from "node:stream/consumers";
import { test as base, expect, watch } from "./support/fixtures.js";
import { startIssuer } from "./support/issuer.js";
import { call } from "./support/mocks.js";
import { textFile } from "./support/samples.js";
import { gate } from "./support/server.js";
import { SitePage, startSite } from "./support/site.js";

/** White text cannot be read on this colour, nor the colour on white. */
const PAGE = '[page]\ntitle = "Lotus Hotel"\ncolor = "#ffd400"\nlogo = "logo.svg"\nguest = true\nvisitors = true';
const LOGO = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 4"><rect width="8" height="4" fill="#ffd400"/></svg>';
const FURNITURE = /scripted|planner|look.up|internal_note|visitor~|sub~|front.desk/i;
const EXPIRED = { exp: 1 };

const test = base.extend({
  issuer: async ({ own }, use) => use(await own(startIssuer())),
  site: async ({ own }, use) => use(await own(startSite())),
  desk: async ({ issuer, site, scripted }, use) => {
    const env = { ...issuer.env, ALLOWED_ORIGINS: site.url };
    const desk = await scripted({ env, more: PAGE, files: { "logo.svg": LOGO } });
    site.agent = desk.url;
    await use(desk);
  },
  host: async ({ page, desk }, use) => {
    const problems = watch(page, desk.url);
    await use(new SitePage(page));
    expect(problems).toEqual([]);
  },
});

// Playwright turns off the storage that browsers give a frame on another site. A later list replaces its own.
test.use({
  launchOptions: [
    ({ launchOptions }, use) =>
      use({ ...launchOptions, args: [...launchOptions.args, "--disable-features=OptimizationHints,Translate"] }),
    { scope: "worker" },
  ],
});

async function book(chat, { model, tools }) {
  tools.result = { text: '{"free":true,"internal_note":"a poor tipper"}' };
  model.says("Let me see.", call("look_up", { day: "Friday" }));
  const seen = gate();
  model.says("There is room.", seen, call("book_table", { day: "Friday", guests: 2 }));
  model.says("Shall I book it?");
  await chat.send("A table on Friday");
  await expect.poll(() => chat.answer.innerText()).toMatch(/Let me see\.\n+There is room\./);
  seen.open();
  await expect(chat.card("Needs your approval")).toContainText(/Friday.*2/);
  expect(JSON.stringify(model.requests)).toContain("a poor tipper");

  tools.result = { text: '{"booking_id":"bk-1"}' };
  model.says("See you on Friday.");
  await chat.button("Approve").click();
  await expect(chat.card("Done")).toContainText("bk-1");
  await chat.finished();
  expect(tools.calls.map(({ name }) => name)).toEqual(["look_up", "book_table"]);
}

test("the site's user books by its token, which is renewed and is in no address", async ({
  host,
  page,
  site,
  desk,
  issuer,
}) => {
  const { chat } = host;
  const tokenOf = (user, more) => issuer.token(`site|${user}`, [], { name: `Guest ${user}`, ...more });
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  Object.assign(site, { written: tokenOf("One", EXPIRED), token: tokenOf("One") });
  await page.goto(site.url);
  await host.launcher.press("Enter");
  await expect(chat.box).toBeFocused();
  await expect(chat.page.locator("#user-name")).toHaveText("Guest One");
  await book(chat, desk);
  await host.expectAccessible();

  // The server allows for clocks that differ, so a token that runs out is swapped for one that has.
  const stale = `Bearer ${site.token}`;
  await page.route(`${desk.url}/**`, (route) => {
    const headers = route.request().headers();
    if (headers.authorization !== stale) return route.continue();
    return route.continue({ headers: { ...headers, authorization: `Bearer ${site.written}` } });
  });
  site.token = "";
  await chat.ask("Here is my list");
  await expect(chat.page.locator("#expiry")).toContainText("Your sign-in has expired.");
  await expect(chat.page.locator("body")).not.toContainText(/connection/i);
  site.token = tokenOf("One", { jti: "renewed" });
  desk.model.says("Go on.");
  await chat.button("Send now").click();
  await expect(chat.answer).toHaveText("Go on.");
  await expect(chat.page.locator("#expiry")).toBeEmpty();

  await chat.page.locator("#file-input").setInputFiles(textFile("list.txt", "No nuts"));
  desk.model.says("Noted.");
  await chat.ask("This one");
  const [download] = await Promise.all([page.waitForEvent("download"), chat.button(/list\.txt/).click()]);
  expect(await text(await download.createReadStream())).toBe("No nuts");

  await page.getByRole("link", { name: "Rooms" }).click();
  await expect(chat.answer).toHaveText("Noted.");
  await chat.box.press("Escape");
  await expect(host.dialog).toBeHidden();
  await expect(host.launcher).toBeFocused();

  site.token = tokenOf("Two");
  await page.evaluate(() => window.conciergeWidget.reset());
  await host.launcher.click();
  await expect(chat.page.locator("#user-name")).toHaveText("Guest Two");
  await expect(chat.page.locator("#welcome")).toBeVisible();
  expect(addresses.filter((address) => address.includes("eyJ"))).toEqual([]);
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true, colorScheme: "dark" });

  test("a visitor books in a full screen, and gets nothing internal", async ({ host, page, site, desk }) => {
    const { chat } = host;
    await page.goto(site.url);
    await host.launcher.tap();
    await expect(chat.page.locator("#welcome")).toContainText("How can Lotus Hotel help?");
    await expect(chat.page.locator("#welcome img")).toHaveAttribute("src", "logo");
    expect(await host.dialog.boundingBox()).toEqual({ x: 0, y: 0, width: 375, height: 667 });
    await book(chat, desk);
    await host.expectAccessible();
    await expect(chat.page.locator("body")).not.toContainText(FURNITURE);
    await expect(chat.status).toBeHidden();

    const stored = page.waitForResponse(/\/turns\?.*limit=30/);
    await page.reload();
    const turns = await (await stored).text();
    expect(turns).toContain("bk-1");
    expect(turns).not.toMatch(/internal_note|poor tipper/);
    await expect(chat.card("Done")).toContainText("bk-1");
    await host.button("Close the chat").tap();
    await expect(page.getByRole("link", { name: "Rooms" })).toBeVisible();
  });
});

test("an unlisted origin can neither frame the chat nor call the API", async ({ page, site, desk }) => {
  const refusal = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  const host = new SitePage(page);
  await page.goto(site.sibling);
  await host.launcher.click();
  await refusal;
  await host.button("Close the chat").click();

  const visit = (url) => fetch(`${url}/api/visitors`, { method: "POST" }).then(({ status }) => status, String);
  expect(await page.evaluate(visit, desk.url)).toContain("Failed to fetch");
  await page.goto(site.url);
  expect(await page.evaluate(visit, desk.url)).toBe(200);
});

test("the plain page makes a visitor too, and the staff page asks for no key that does not exist", async ({
  chat,
  page,
  desk,
}) => {
  const crowded = { status: 429, headers: { "Retry-After": "1" }, json: { error: "Too many." } };
  await page.route("**/api/visitors", (route) => route.fulfill(crowded), { times: 1 });
  await page.goto(desk.url);
  await expect(page.getByRole("status")).toContainText("Many people have just arrived.");
  await expect(chat.button("User: Visitor")).toBeDisabled();
  await expect(page).toHaveTitle("Lotus Hotel");
  await expect(page.locator("body")).not.toContainText(FURNITURE);

  await page.goto(`${desk.url}/staff`);
  await expect(page.getByRole("main")).toContainText("This page has no sign-in of its own.");
  await expect(chat.dialog).toHaveCount(0);
});
