import { test as base, expect } from "@playwright/test";
import { startConcierge } from "./binary.js";
import { ChatPage } from "./chat-page.js";
import { startIssuer } from "./issuer.js";
import { startAgent, startModel, startTools } from "./mocks.js";
import { startNetwork } from "./network.js";
import { StaffPage } from "./staff-page.js";

export { expect };

export const HEADLINE =
  "Plan 2 days in Da Nang next weekend for 2 people, book a table at Quán Ngon 123 on Saturday at 19:00, and tell me how tourism stocks did this week.";

function agentFile({ agent, tools, about = "Answers guests.", starter = "What is there to see?", more = "" }) {
  const [description, example] = [about, starter].map((text) => JSON.stringify(text));
  const skill = (id) =>
    `[[skills]]\nid = "${id}"\nname = ${description}\ndescription = ${description}\ntags = []\nexamples = [${example}]`;
  return `name = "front-desk"
description = ${description}
prompt = "You are a front desk."
${skill("first")}
${skill("second")}
[agents.planner]
url = "${agent.url}"
[mcp.tables]
url = "${tools.url}/mcp"
[memory]
${more}`;
}

/** Collects script errors, policy violations and requests to another origin. */
export function watch(page, ...allowed) {
  const problems = [];
  let origin;
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) problems.push(message.text());
  });
  page.on("request", (request) => {
    const requested = new URL(request.url()).origin;
    origin ??= requested;
    if (requested !== origin && !allowed.includes(requested)) problems.push(`requested ${request.url()}`);
  });
  return problems;
}

export const test = base.extend({
  /** The bundled system with the offline planner. Tests share it, each as a user of its own. */
  bundled: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const concierge = await startConcierge(["up"]);
      await use(concierge);
      await concierge.stop();
    },
    { scope: "worker" },
  ],

  /** Stops what it is given when the test ends, and keeps the logs of a failed test. */
  // eslint-disable-next-line no-empty-pattern -- As above.
  own: async ({}, use, testInfo) => {
    const running = [];
    await use(async (starting) => {
      const started = await starting;
      running.push(started);
      return started;
    });
    for (const started of running) {
      if (started.log && testInfo.status !== testInfo.expectedStatus)
        await testInfo.attach("log", { body: started.log() });
      await started.stop();
    }
  },

  /** Starts one agent whose model, remote agent and tool server are scripted by the test. */
  scripted: async ({ own }, use) => {
    await use(async ({ env = {}, files, agentName = "planner", agentDown = false, ...texts } = {}) => {
      const [model, agent, tools] = await Promise.all([startModel(), startAgent(agentName), startTools()].map(own));
      agent.down = agentDown;
      const { url, crashAndRestart } = await own(
        startConcierge(["serve", "agent.toml"], {
          env: { LLM_BASE_URL: model.url, LLM_MODEL: "scripted", A2A_STREAMING: "1", ...env },
          agentFile: agentFile({ agent, tools, ...texts }),
          files,
        }),
      );
      return { url, crashAndRestart, model, agent, tools };
    });
  },

  behindProxy: async ({ own }, use) => {
    await use(({ url }, options) => own(startNetwork(url, options)));
  },

  /** Starts a scripted agent that takes JWTs. `as` gives the proxy through which one person reaches it. */
  signedIn: async ({ own, scripted, behindProxy }, use) => {
    await use(async (options) => {
      const issuer = await own(startIssuer());
      const desk = await scripted({ ...options, env: issuer.env });
      const as = (user, roles = [], prefix = "") =>
        behindProxy(desk, { prefix, headers: { authorization: `Bearer ${issuer.token(user, roles)}` } });
      return { ...desk, as };
    });
  },

  /** Every test also fails on what `watch` collects. */
  chat: async ({ page }, use) => {
    const problems = watch(page);
    await use(new ChatPage(page));
    expect(problems).toEqual([]);
  },

  /** The staff page, on a phone of its own. */
  staff: async ({ browser }, use) => {
    const phone = await browser.newContext({ viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });
    const page = await phone.newPage();
    const problems = watch(page);
    await use(new StaffPage(page));
    expect(problems).toEqual([]);
    await phone.close();
  },
});
