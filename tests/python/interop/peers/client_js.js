// The client of @a2a-js/sdk, driven from standard input.
import { createInterface } from "node:readline";
import * as types from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { JsonRpcTransportHandler } from "@a2a-js/sdk/server";

const sendResult = { toJSON: (result) => (result.messageId ? types.Message : types.Task).toJSON(result) };
const operations = {
  send: ["sendMessage", types.SendMessageRequest, sendResult],
  stream: ["sendMessageStream", types.SendMessageRequest, types.StreamResponse],
  subscribe: ["resubscribeTask", types.SubscribeToTaskRequest, types.StreamResponse],
  get: ["getTask", types.GetTaskRequest, types.Task],
  cancel: ["cancelTask", types.CancelTaskRequest, types.Task],
  list: ["listTasks", types.ListTasksRequest, types.ListTasksResponse],
};
const print = (line) => console.log(JSON.stringify(line));

async function perform({ url, binding, headers, operation, params }) {
  const transport = binding === "JSONRPC" ? new JsonRpcTransportFactory() : new RestTransportFactory();
  const client = await new ClientFactory({ transports: [transport] }).createFromUrl(`${url}/`);
  const [method, request, response] = operations[operation];
  const result = client[method](request.fromJSON(params), { serviceParameters: headers });
  for await (const event of result[Symbol.asyncIterator] ? result : [result]) print({ event: response.toJSON(event) });
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    await perform(JSON.parse(line));
    print({});
  } catch (error) {
    print({ error: { code: JsonRpcTransportHandler.mapToJSONRPCError(error).code, message: String(error) } });
  }
}
