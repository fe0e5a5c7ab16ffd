import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** One reply of the model: a text, or its parts. */
export type Step =
  | string
  | {
      /** The text, in the pieces in which it is streamed. */
      deltas?: readonly string[];
      reasoning?: string;
      /** A tool to call, after any text. */
      tool?: string;
      args?: unknown;
      /** The reply waits for this after its first delta. */
      hold?: Promise<unknown>;
      /** Fail with this HTTP status instead. */
      status?: number;
    };

/** As OpenAI's chat completions have it. */
export interface ModelMessage {
  role: string;
  content?: string | { text?: string }[] | null;
}

export interface ModelRequest {
  messages: ModelMessage[];
  tools?: { function: { name: string } }[];
  headers: IncomingHttpHeaders;
}

export interface ScriptedModel {
  /** The replies to give, in order. */
  script: Step[];
  /** Asked once the script has run out. With no answer from this either, the model improvises. */
  respond?(messages: ModelMessage[]): Step | undefined | Promise<Step | undefined>;
  /** All that it has been sent. */
  requests: ModelRequest[];
  url: string;
  close(): void;
}

/** A model on loopback, for pi's real client to call. */
export async function startModel(): Promise<ScriptedModel> {
  let calls = 0;
  const server = createServer(async (request, response) => {
    const body = (await json(request).catch(() => undefined)) as ModelRequest | undefined;
    if (!body) return;
    model.requests.push({ ...body, headers: request.headers });
    try {
      await play(
        model.script.shift() ?? (await model.respond?.(body.messages)) ?? improvise(body.messages.at(-1)),
        response,
        `call_${++calls}`,
      );
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(400).end(JSON.stringify({ error: { message: `The script failed: ${error}` } }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model: ScriptedModel = {
    script: [],
    requests: [],
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    close: () => server.close().closeAllConnections(),
  };
  return model;
}

export function textOf({ content }: ModelMessage): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

async function play(next: Step, response: ServerResponse, callId: string): Promise<void> {
  const {
    deltas = [],
    reasoning,
    tool,
    args = {},
    hold,
    status,
  } = typeof next === "string" ? { deltas: [next] } : next;
  if (status) return void response.writeHead(status).end(JSON.stringify({ error: { message: `scripted ${status}` } }));
  const event = (delta: object, finish_reason: string | null = null, usage?: object) =>
    `data: ${JSON.stringify({ id: "reply", choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (reasoning) response.write(event({ reasoning_content: reasoning }));
  for (const [at, content] of deltas.entries()) {
    if (response.destroyed) return;
    if (!response.write(event({ content }))) await once(response, "drain");
    if (at === 0) await hold;
  }
  if (tool)
    response.write(
      event({
        tool_calls: [
          { index: 0, id: callId, type: "function", function: { name: tool, arguments: JSON.stringify(args) } },
        ],
      }),
    );
  response.end(
    `${event({}, tool ? "tool_calls" : "stop", { prompt_tokens: 10, completion_tokens: 5 })}data: [DONE]\n\n`,
  );
}

/** `call NAME {json}` calls a tool, a tool's result is repeated, and anything else is echoed. */
function improvise(message: ModelMessage = { role: "user" }): Step {
  const text = textOf(message);
  if (message.role === "tool") return `tool said: ${text.slice(0, 2000)}`;
  const [, tool, args = "{}"] = /^call (\S+)(?: (.*))?$/m.exec(text) ?? [];
  return tool ? { tool, args: JSON.parse(args) } : `echo: ${text.slice(0, 2000)}`;
}
