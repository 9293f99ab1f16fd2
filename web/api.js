/** @import { Cause, Place } from "./types.js" */

/** This file is served under `assets/`, wherever a proxy has mounted the agent. */
const BASE = new URL("..", import.meta.url);

/** Filled in by auth.js. */
export const credentials = {
  key: "",
  /** A site's or a visitor's. */
  token: "",
  /** The browser sends a cookie, which a new sign-in replaces. */
  isSession: false,
  /** Resolves to true once the request is worth repeating. @type {() => Promise<boolean>} */
  renew: async () => false,
};

/** @param {string} [token] @returns {Record<string, string>} */
export function proof(token = credentials.token) {
  const { key } = credentials;
  return token ? { Authorization: `Bearer ${token}` } : key ? { "X-API-Key": key } : {};
}

export class ApiError extends Error {
  /** @param {number} status @param {any} body @param {number} [waitSeconds] */
  constructor(status, body, waitSeconds = 0) {
    super(typeof body?.error === "string" ? body.error : `HTTP ${status}`);
    this.status = status;
    this.waitSeconds = waitSeconds;
    /** @type {Cause | undefined} */
    this.cause = body?.cause;
  }
}

/** Whether the same request would be refused again, if the page kept trying. @param {unknown} error */
export function isFinal(error) {
  if (!(error instanceof ApiError) || (error.status === 401 && credentials.isSession)) return false;
  return error.cause === "over_budget" || (error.status < 500 && ![408, 429].includes(error.status));
}

let clockOffset = 0;

/** The server's time: expiry and running timers must not depend on this device's clock. */
export function now() {
  return Date.now() + clockOffset;
}

/** @param {Response} response */
function noteServerTime(response) {
  const offset = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  // The header counts whole seconds, so a small difference is noise.
  if (!Number.isNaN(offset)) clockOffset = Math.abs(offset) > 5000 ? offset : 0;
}

/** @param {string} path @param {Record<string, string | number>} query */
export function addressOf(path, query) {
  const url = new URL(path, BASE);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  return url;
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number>} [query]
 * @property {Record<string, string>} [headers]
 * @property {unknown} [body]
 * @property {AbortSignal} [signal]
 */

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @param {boolean} [mayRenew]
 * @returns {Promise<Response>} A successful response.
 */
export async function request(method, path, options = {}, mayRenew = true) {
  const { query = {}, body, signal } = options;
  const url = addressOf(path, query);
  const headers = new Headers({ ...proof(), ...options.headers });
  if (body) headers.set("Content-Type", "application/json");

  const response = await fetch(url, { method, headers, signal, cache: "no-store", body: JSON.stringify(body) });
  noteServerTime(response);
  if (response.ok) return response;
  if (response.status === 401 && mayRenew && (await credentials.renew())) return request(method, path, options, false);
  const waitSeconds = Number(response.headers.get("Retry-After")) || 0;
  throw new ApiError(response.status, await response.json().catch(() => null), waitSeconds);
}

/** @param {string} method @param {string} path @param {Options} [options] @returns {Promise<any>} */
export async function json(method, path, options) {
  return (await request(method, path, options)).json();
}

/** Tags a path, and escapes what is put into it. @param {TemplateStringsArray} parts @param {string[]} ids */
export function route(parts, ...ids) {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

/** @param {Place} place */
export function identity({ user, session }) {
  return { "X-GreenNode-AgentBase-User-Id": user, "X-GreenNode-AgentBase-Session-Id": session };
}
