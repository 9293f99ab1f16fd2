import { generateKeyPairSync, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { listen } from "./server.js";

const CLIENT = { client_id: "desk", client_secret: "a-secret-for-the-browser-tests" };
/** The `|` is outside the alphabet of user ids, so the agent makes up an id. */
const subjectOf = (account) => `test|${account}`;

/** A real OpenID provider. `accounts` holds each one's claims. It answers once `register` has told it of the agent. */
export async function startProvider(accounts) {
  const state = { lifetime: 600, isDown: false, signIns: 0, renewals: 0 };
  const grants = [];
  let provider;

  async function interact(request, response) {
    const { params, prompt, session } = await provider.interactionDetails(request, response);
    const isSignedIn = prompt.name === "consent";
    if (request.method === "GET" && !isSignedIn) {
      const form = '<form method="post"><input name="account" aria-label="Account"><button>Enter</button></form>';
      return response.writeHead(200, { "Content-Type": "text/html" }).end(form);
    }
    const accountId = isSignedIn ? session.accountId : subjectOf(new URLSearchParams(await text(request)).get("account"));
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grants.push(await grant.save());
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: grants.at(-1) } });
  }

  const server = await listen((request, response) => {
    if (state.isDown) return response.writeHead(503).end();
    return request.url.startsWith("/interaction/") ? interact(request, response) : provider.callback()(request, response);
  });

  function register({ url }) {
    const addresses = { redirect_uris: [`${url}/auth/callback`], post_logout_redirect_uris: [`${url}/`] };
    provider = new Provider(server.url, {
      clients: [{ ...CLIENT, ...addresses, grant_types: ["authorization_code", "refresh_token"] }],
      claims: { openid: ["sub"], profile: ["name"], roles: ["roles"] },
      jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
      cookies: { keys: [randomUUID()] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub.split("|")[1]] }) }),
      pkce: { required: () => true },
      rotateRefreshToken: true,
      ttl: {
        AccessToken: () => state.lifetime,
        ...Object.fromEntries(["Grant", "IdToken", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, 600])),
      },
      features: {
        devInteractions: { enabled: false },
        // The stock page loads a font from another host.
        rpInitiatedLogout: {
          logoutSource(context, form) {
            context.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">Leave</button>`;
          },
        },
      },
    });
    provider.on("grant.success", ({ oidc }) => state[oidc.params.grant_type === "refresh_token" ? "renewals" : "signIns"]++);
  }

  return Object.assign(state, server, {
    env: { OIDC_ISSUER: server.url, OIDC_CLIENT_ID: CLIENT.client_id, OIDC_CLIENT_SECRET: CLIENT.client_secret },
    register,
    /** No session can be renewed after this. */
    async revoke() {
      for (const id of grants) await Promise.all([provider.RefreshToken.revokeByGrantId(id), provider.Grant.adapter.destroy(id)]);
    },
  });
}
