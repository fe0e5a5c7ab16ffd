import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * A scripted model behind the OpenAI chat completions API, for pi's real client.
 * It plays the steps in `script` in order, then whatever `respond(messages)` returns. Otherwise it answers by the last message:
 * `call NAME {json}` calls a tool, a tool result is repeated, and anything else is echoed.
 *
 * A step is a text, `{ deltas }`, `{ tool, args }` or `{ status }`, and may have `reasoning`,
 * or `hold`: a promise that the reply waits for after its first delta.
 */
export async function startModelServer() {
  const model = { script: [], requests: [] };
  let calls = 0;
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    model.requests.push({ ...body, headers: request.headers });
    const next = model.script.shift() ?? (await model.respond?.(body.messages)) ?? improvise(body.messages.at(-1));
    const step = typeof next === "string" ? { deltas: [next] } : next;
    if (step.status)
      return response.writeHead(step.status).end(JSON.stringify({ error: { message: `scripted ${step.status}` } }));

    const event = (delta, finish_reason = null, usage = undefined) =>
      `data: ${JSON.stringify({ id: "reply", choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`;
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (step.reasoning) response.write(event({ reasoning_content: step.reasoning }));
    for (const [at, content] of (step.deltas ?? []).entries()) {
      if (response.destroyed) return;
      if (!response.write(event({ content }))) await new Promise((resolve) => response.once("drain", resolve));
      if (at === 0) await step.hold;
    }
    if (step.tool) {
      const call = { name: step.tool, arguments: JSON.stringify(step.args ?? {}) };
      response.write(event({ tool_calls: [{ index: 0, id: `call_${++calls}`, type: "function", function: call }] }));
    }
    response.end(
      `${event({}, step.tool ? "tool_calls" : "stop", { prompt_tokens: 10, completion_tokens: 5 })}data: [DONE]\n\n`,
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return Object.assign(model, {
    /** What pi's `models.json` needs in order to use this server. */
    provider: {
      baseUrl: `http://127.0.0.1:${server.address().port}/v1`,
      api: "openai-completions",
      apiKey: "scripted-key",
      models: ["one", "two"].map((id) => ({ id, reasoning: true, input: ["text", "image"], contextWindow: 1e9 })),
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  });
}

export function textOf({ content }) {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

function improvise(message) {
  const text = textOf(message);
  if (message.role === "tool") return `tool said: ${text.slice(0, 2000)}`;
  const [, tool, args = "{}"] = /^call (\S+)(?: (.*))?$/m.exec(text) ?? [];
  return tool ? { tool, args: JSON.parse(args) } : `echo: ${text.slice(0, 2000)}`;
}
