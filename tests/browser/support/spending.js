// An agent whose model has a price and reports its tokens.

const PRICE = "[model]\nprice = { input = 3.0, cached = 0.3, output = 15.0 }\n";

/** Each call costs 0.00342. */
export async function startPriced(scripted, more = "") {
  const desk = await scripted({ more: `${more}\n${PRICE}`, env: { LONG_TERM_MEMORY: "0" } });
  desk.model.usage = {
    prompt_tokens: 1000,
    completion_tokens: 100,
    total_tokens: 1100,
    prompt_tokens_details: { cached_tokens: 400 },
  };
  return desk;
}

/** Without a page. The turn may fail. */
export async function say({ url }, user, message) {
  const headers = { "X-GreenNode-AgentBase-User-Id": user, "X-GreenNode-AgentBase-Session-Id": "api" };
  return (await fetch(`${url}/invocations`, { method: "POST", headers, body: JSON.stringify({ message }) })).json();
}
