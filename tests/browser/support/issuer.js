import { generateKeyPairSync, sign } from "node:crypto";
import { listen, sendJson } from "./server.js";

/** A provider of JWTs, with the variables that make the binary trust it. */
export async function startIssuer() {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "one", alg: "RS256", use: "sig" }];
  const server = await listen((_, response) => sendJson(response, { keys }));
  return {
    ...server,
    env: { AUTH_JWKS_URL: server.url, AUTH_ISSUER: server.url, AUTH_AUDIENCE: "desk" },
    token(sub, roles, more = {}) {
      const claims = { sub, roles, iss: server.url, aud: "desk", exp: Math.floor(Date.now() / 1000) + 600, ...more };
      const signed = [{ alg: "RS256", typ: "JWT", kid: "one" }, claims]
        .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
        .join(".");
      return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
    },
  };
}
