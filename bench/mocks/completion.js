// Frames of an OpenAI chat completion stream. The fixed ones are built once, to keep the mock cheap.
import { ANSWER_TAIL } from "./script.js";
import { frame } from "./wire.js";

const ENVELOPE = { id: "chatcmpl-bench", object: "chat.completion.chunk", created: 1700000000, model: "scripted" };

export const delta = (fields, finish = null) =>
  frame({ ...ENVELOPE, choices: [{ index: 0, delta: fields, finish_reason: finish }] });

export const opening = (content) => delta({ role: "assistant", content });

export function closing(finish, promptTokens, completionTokens) {
  const usage = {
    prompt_tokens: promptTokens,
    completion_tokens: completionTokens,
    total_tokens: promptTokens + completionTokens,
  };
  return `${delta({}, finish)}${frame({ ...ENVELOPE, choices: [], usage })}data: [DONE]\n\n`;
}

export const TAIL_FRAMES = ANSWER_TAIL.map((content) => Buffer.from(delta({ content })));
export const TAIL_BYTES = Buffer.concat(TAIL_FRAMES);
