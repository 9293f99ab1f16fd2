// Reads a request in any of the three formats: chat completions, OpenAI Responses and Anthropic Messages.
// What it does not know is kept as JSON, so that nothing the model got is left out.

/**
 * @typedef {{kind: "text" | "reasoning" | "picture" | "call" | "result" | "other", text: string, about?: string}} Part
 * @typedef {{role: string, parts: Part[]}} Message
 * @typedef {{name: string, description: string, schema: unknown}} Tool
 */

const CONTENT = ["system", "instructions", "messages", "input", "tools"];

/** @param {unknown} value */
function asText(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** @param {string} name @param {string} id @param {unknown} input @returns {Part} */
function call(name, id, input) {
  return { kind: "call", about: `${name} · ${id}`, text: asText(input) };
}

/** @param {string} id @param {unknown} content @returns {Part[]} */
function result(id, content) {
  const [first, ...rest] = partsOf(content);
  if (first?.kind === "text") return [{ kind: "result", about: id, text: first.text }, ...rest];
  return [{ kind: "result", about: id, text: "" }, ...partsOf(content)];
}

/** @param {any} block @returns {Part[]} */
function blockOf(block) {
  switch (block?.type) {
    case "text":
    case "input_text":
    case "output_text":
      return [{ kind: "text", text: asText(block.text) }];
    case "thinking":
    case "redacted_thinking":
      return [{ kind: "reasoning", text: asText(block.thinking) }];
    case "reasoning": {
      const texts = [block.summary, block.content].flat().flatMap((piece) => piece?.text ?? []);
      return [{ kind: "reasoning", text: texts.join("\n") }];
    }
    case "image":
    case "image_url":
    case "input_image":
      return [{ kind: "picture", text: asText(block.source?.data ?? block.image_url?.url ?? block.image_url) }];
    case "function":
      return [call(block.function?.name, block.id, block.function?.arguments)];
    case "function_call":
      return [call(block.name, block.call_id, block.arguments)];
    case "tool_use":
      return [call(block.name, block.id, block.input)];
    case "function_call_output":
      return result(block.call_id, block.output);
    case "tool_result":
      return result(block.tool_use_id, block.content);
    default:
      return [{ kind: "other", text: asText(block) }];
  }
}

/** @param {unknown} content @returns {Part[]} */
function partsOf(content) {
  if (!content) return [];
  return typeof content === "string" ? [{ kind: "text", text: content }] : [content].flat().flatMap(blockOf);
}

/** @param {any} item @returns {Message} */
function messageOf(item) {
  if (!item.role) return { role: item.type === "function_call_output" ? "tool" : "assistant", parts: blockOf(item) };
  if (item.role === "tool") return { role: "tool", parts: result(item.tool_call_id, item.content) };
  const thinking = item.reasoning_content ?? item.reasoning;
  const reasoning = thinking ? blockOf({ type: "thinking", thinking }) : [];
  return { role: item.role, parts: [...reasoning, ...partsOf(item.content), ...partsOf(item.tool_calls)] };
}

/** @param {any} tool @returns {Tool} */
function toolOf(tool) {
  const { name, description, parameters, input_schema } = tool.function ?? tool;
  return { name: asText(name), description: asText(description), schema: parameters ?? input_schema ?? tool };
}

/**
 * @param {Record<string, any>} body
 * @returns {{system: Part[], messages: Message[], tools: Tool[], settings: Record<string, unknown>}}
 */
export function readRequest(body) {
  /** @type {Message[]} */
  const messages = (body.messages ?? body.input ?? []).map(messageOf);
  const opening = ["system", "developer"].includes(messages[0]?.role) ? messages.shift() : null;
  return {
    system: [...partsOf(body.system ?? body.instructions), ...(opening?.parts ?? [])],
    messages,
    tools: (body.tools ?? []).map(toolOf),
    settings: Object.fromEntries(Object.entries(body).filter(([name]) => !CONTENT.includes(name))),
  };
}
