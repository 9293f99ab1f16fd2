import { json, proof } from "../api.js";
import { device } from "../storage.js";

/** Gets a fresh token for this browser's visitor, who is new if it has none. @param {string} agent */
export async function visit(agent) {
  const name = `visitor/${agent}`;
  const { token } = await json("POST", "api/visitors", { headers: proof(device.get(name) ?? "") });
  device.set(name, token);
  return /** @type {string} */ (token);
}
