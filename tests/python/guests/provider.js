// An OpenID provider (oidc-provider) that requires PKCE and rotates refresh tokens. It prints its address.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import express from "express";
import Provider from "oidc-provider";

const app = express();
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const fresh = () => ({ lifetime: 600, delay: 0, down: false, refreshes: true, roles: {}, grants: [], exchanges: [] });
let state = fresh();

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "desk",
      client_secret: process.argv[2],
      // A native client may come back to any port on loopback.
      application_type: "native",
      redirect_uris: ["http://127.0.0.1/auth/callback", "https://hotel.example/desk/auth/callback"],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { openid: ["sub"], profile: ["name", "tier"], email: ["email"], roles: ["roles"] },
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, name: `Guest ${sub}`, tier: "gold", email: `${sub}@mail.example`, roles: state.roles[sub] }),
  }),
  pkce: { required: () => true },
  issueRefreshToken: () => state.refreshes,
  rotateRefreshToken: true,
  ttl: {
    AccessToken: () => state.lifetime,
    ...Object.fromEntries(["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, 600])),
  },
  features: { devInteractions: { enabled: false } },
});

provider.use(async (context, next) => {
  if (context.path !== "/token") return next();
  await new Promise((resolve) => setTimeout(resolve, state.delay * 1000));
  await next();
  state.exchanges.push({ grant_type: context.oidc.params?.grant_type, ...context.body });
});

app.post("/test/reset", (_, response) => response.json((state = fresh())));
app.post("/test/state", express.json(), ({ body }, response) => response.json(Object.assign(state, body)));
app.post("/test/revoke", async (_, response) => {
  for (const id of state.grants) await provider.RefreshToken.revokeByGrantId(id);
  response.json({});
});
app.use((_, response, next) => (state.down ? response.sendStatus(503) : next()));

// In place of a login form, the browser names its account in a header. With none, the user declines.
app.get("/interaction/:uid", async (request, response) => {
  const accountId = request.get("X-Account");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const grantId = await grant.save();
  state.grants.push(grantId);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId } });
});
app.use(provider.callback());

console.log(issuer);
