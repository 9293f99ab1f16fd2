// Retakes the screenshots in docs/images on the real binary: `cargo build && node scripts/screenshots.js`.
import { resolve } from "node:path";
import { chromium, expect } from "@playwright/test";
import config from "../tests/browser/playwright.config.js";
import { startConcierge } from "../tests/browser/support/binary.js";
import { ChatPage } from "../tests/browser/support/chat-page.js";
import { HEADLINE } from "../tests/browser/support/fixtures.js";
import { call, startModel } from "../tests/browser/support/mocks.js";
import { listen } from "../tests/browser/support/server.js";
import { SitePage } from "../tests/browser/support/site.js";
import { StaffPage } from "../tests/browser/support/staff-page.js";

const IMAGES = resolve(import.meta.dirname, "../docs/images");
const BINARY = resolve(import.meta.dirname, "..", process.env.CONCIERGE_BIN ?? "target/debug/concierge");
const NEXT_WEEK = new Date(Date.now() + 7 * 86_400_000).toISOString().slice(0, 10);

/** The agent of docs/debugging.md. */
const HOST = `name = "host"
description = "Books tables."
prompt = "You are the host of a restaurant. Dinner is at 18:00, so use 18:00 when a guest asks for dinner."
timezone = "Asia/Ho_Chi_Minh"
temperature = 0
[mcp.restaurant]
command = [${JSON.stringify(BINARY)}, "mcp", "restaurant", "--stdio"]
user_argument = "guest_id"
allow = ["create_booking"]
`;
const FOR_GUESTS = '[page]\ntitle = "Hotel Lotus"\ncolor = "#0a7d6c"\nguest = true\nvisitors = true';

async function chat(page, own) {
  const chat = Object.assign(new ChatPage(page), { user: "alice" });
  await chat.open(await own(startConcierge(["up"])));
  await chat.ask("I'm vegetarian and allergic to peanuts. I love the beach.");
  await chat.newChat();
  await chat.ask(HEADLINE);
  await expect(chat.answer.getByRole("table").first()).toBeVisible();
  await expect(chat.card("Needs your approval")).toBeVisible();
}

async function turn(page, own) {
  const model = await own(startModel());
  model.usage = { prompt_tokens: 600, completion_tokens: 40, total_tokens: 640 };
  model.says(call("create_booking", { customer: "Lan", date: NEXT_WEEK, time: "18:00", party_size: 6 }));
  model.says("Shall I book it?");
  const env = { LLM_BASE_URL: model.url, LLM_MODEL: "scripted" };
  const host = await own(startConcierge(["serve", "agent.toml"], { env, agentFile: HOST }));
  const message = `Book dinner for 6 on ${NEXT_WEEK}, under the name Lan.`;
  await new ChatPage(page).postElsewhere(host, { message }, { user: "lan", session: "s2" });
  const staff = new StaffPage(page);
  await staff.open(host, "#turns");
  await staff.turns.first().click();
  await expect(staff.steps("call")).not.toContainText("Failed");
  await page.getByText("Request as sent").first().click();
}

async function widget(page, own) {
  const site = await own(
    listen((_, response) =>
      response.writeHead(200, { "Content-Type": "text/html" }).end(`<!doctype html><html lang="en">
        <body style="margin: 48px; font: 18px serif; background: #f4efe6"><h1>Hotel Lotus</h1><p>Your own site.</p>
        <script src="${host.url}/widget.js" async></script>`),
    ),
  );
  const env = { ALLOWED_ORIGINS: site.url, LLM_MODEL: "offline" };
  const host = await own(startConcierge(["serve", "agent.toml"], { env, agentFile: HOST + FOR_GUESTS }));
  await page.goto(site.url);
  const { launcher, chat } = new SitePage(page);
  await launcher.click();
  await chat.ask("Book a table for 2 on Saturday at 19:00, under the name Lan.");
  await expect(chat.card("Needs your approval")).toBeVisible();
}

const SHOTS = [
  [chat, { width: 1400, height: 1370 }],
  [turn, { width: 1000, height: 1250 }],
  [widget, { width: 860, height: 800 }],
];

const { launchOptions, locale, reducedMotion } = config.use;
const browser = await chromium.launch(launchOptions);
const running = [];
async function own(starting) {
  running.push(await starting);
  return running.at(-1);
}
try {
  for (const [arrange, viewport] of SHOTS) {
    const page = await browser.newPage({ viewport, locale, reducedMotion });
    await arrange(page, own);
    await page.mouse.move(0, 0);
    await page.screenshot({ path: `${IMAGES}/${arrange.name}.png` });
    await page.close();
  }
} finally {
  await browser.close();
  for (const started of running) await started.stop();
}
