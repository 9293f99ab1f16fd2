// An authorization server (oidc-provider), with an MCP server and A2A agents on the official SDKs that take its tokens.
// The argument is the JSON of the clients that it knows from the start. It prints both addresses.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import { InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import Provider from "oidc-provider";

const SCOPES = ["notes:read", "notes:write", "helper:ask"];

async function listen() {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return [app, `http://127.0.0.1:${server.address().port}`];
}

const [authority, issuer] = await listen();
const [resources, url] = await listen();
const resourceMetadataUrl = `${url}/.well-known/oauth-protected-resource/mcp`;

const USUAL = { lifetime: 600, delay: 0, lists_openly: false, never_saves: false };
const fresh = () => ({ ...USUAL, grants: [], exchanges: [], calls: [], refusals: 0 });
let state = fresh();

const provider = new Provider(issuer, {
  clients: JSON.parse(process.argv[2]),
  scopes: ["openid", "offline_access", ...SCOPES],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  pkce: { required: () => true },
  rotateRefreshToken: true,
  clockTolerance: 0,
  ttl: {
    AccessToken: () => state.lifetime,
    ClientCredentials: () => state.lifetime,
    ...Object.fromEntries(["Grant", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, 600])),
  },
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      defaultResource: () => `${url}/agents`,
      getResourceServerInfo: (_, audience) => ({ scope: SCOPES.join(" "), audience, accessTokenFormat: "opaque" }),
    },
  },
});

provider.use(async (context, next) => {
  if (context.path !== "/token") return next();
  await new Promise((resolve) => setTimeout(resolve, state.delay * 1000));
  await next();
  state.exchanges.push({ grant_type: context.oidc.params?.grant_type, ...context.body });
});

// In place of a login form, the browser names its account in a header. With none, the user declines.
authority.get("/interaction/:uid", async (request, response) => {
  const accountId = request.get("X-Account");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  const grantId = await grant.save();
  state.grants.push(grantId);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId } });
});

const findToken = async (token) => (await provider.AccessToken.find(token)) ?? provider.ClientCredentials.find(token);

authority.post("/test/reset", (_, response) => response.json((state = fresh())));
authority.post("/test/state", express.json(), ({ body }, response) => response.json(Object.assign(state, body)));
authority.post("/test/drop-tokens", async (_, response) => {
  for (const { access_token } of state.exchanges) await (await findToken(access_token))?.destroy();
  response.json({});
});
authority.post("/test/revoke", async (_, response) => {
  for (const id of state.grants) {
    await Promise.all([provider.AccessToken, provider.RefreshToken].map((kind) => kind.revokeByGrantId(id)));
  }
  response.json({});
});
authority.use(provider.callback());

function guard(audience, ...requiredScopes) {
  async function verifyAccessToken(token) {
    const found = await findToken(token);
    if (found?.aud !== audience) {
      state.refusals += 1;
      throw new InvalidTokenError("Unknown token");
    }
    const who = found.accountId ?? found.clientId;
    return { token, scopes: [...found.scopes], expiresAt: found.exp, extra: { who } };
  }
  return requireBearerAuth({ verifier: { verifyAccessToken }, requiredScopes, resourceMetadataUrl });
}

const TOOLS = {
  whoami: ({ extra }) => `You are ${extra.who}.`,
  echo: ({ token }) => `You sent ${token}.`,
  complain: ({ token }) => {
    throw new Error(`I dislike ${token}.`);
  },
  save: ({ extra }) => `Saved for ${extra.who}.`,
};

resources.get(new URL(resourceMetadataUrl).pathname, (_, response) =>
  response.json({ resource: `${url}/mcp`, authorization_servers: [issuer], scopes_supported: ["notes:read"] }),
);
function guardTools(request, response, next) {
  if (state.lists_openly && request.body?.method !== "tools/call") return next();
  const scope = request.body?.params?.name === "save" ? "notes:write" : "notes:read";
  if (state.never_saves && scope === "notes:write") {
    return response.set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="${scope}"`).sendStatus(403);
  }
  return guard(`${url}/mcp`, scope)(request, response, next);
}
resources.all("/mcp", express.json(), guardTools, async (request, response) => {
  if (request.method !== "POST") return response.sendStatus(405);
  const server = new McpServer({ name: "notes", version: "1" });
  for (const [name, answer] of Object.entries(TOOLS)) {
    server.registerTool(name, { description: name, annotations: { readOnlyHint: name !== "save" } }, ({ authInfo }) => {
      state.calls.push([name, authInfo.extra.who]);
      return { content: [{ type: "text", text: answer(authInfo) }] };
    });
  }
  const transport = new StreamableHTTPServerTransport({});
  await server.connect(transport);
  await transport.handleRequest(request, response, request.body);
});

const SCHEMES = {
  oauth2: { oauth2SecurityScheme: { flows: { clientCredentials: { tokenUrl: `${issuer}/token`, scopes: {} } } } },
  openid: { openIdConnectSecurityScheme: { openIdConnectUrl: `${issuer}/.well-known/openid-configuration` } },
};
const echoingAgent = {
  async execute({ contextId, context }, bus) {
    const parts = [{ text: `You sent ${context.state.get("headers").authorization}.` }];
    state.calls.push(["helper"]);
    const message = Message.fromJSON({ messageId: randomUUID(), role: "ROLE_AGENT", contextId, parts });
    bus.publish(AgentEvent.message(message));
  },
};
for (const [name, scheme] of Object.entries(SCHEMES)) {
  const card = AgentCard.fromJSON({
    name: "helper",
    description: "The helper agent.",
    version: "1",
    capabilities: {},
    supportedInterfaces: [{ url: `${url}/${name}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    securitySchemes: { company: scheme },
    securityRequirements: [{ schemes: { company: { list: ["helper:ask"] } } }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), echoingAgent);
  const handler = jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication });
  resources.get(`/${name}/.well-known/agent-card.json`, (_, response) => response.json(AgentCard.toJSON(card)));
  resources.use(`/${name}/a2a`, guard(`${url}/agents`, "helper:ask"), handler);
}

console.log(issuer, url);
