import { basename } from "node:path";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import type { Reply } from "../../host/reply.ts";
import type { Sessions } from "../../host/sessions.ts";
import { PiObject } from "../../protocol/agent.ts";
import { toPiWebError } from "../../protocol/errors.ts";
import { Id } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Chunk } from "../../protocol/stream.ts";
import { assertRoom, type Context, endpoint } from "../endpoint.ts";
import { addHistory, ask, type ClientMessage, fileAt, openEvents, splitConversation } from "./conversation.ts";

const Part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: z.string(), filename: z.string().optional() }) }),
]);

const Message = z.object({
  role: z.enum(
    ["system", "developer", "user", "assistant"],
    "must be system, developer, user or assistant: the agent runs its own tools",
  ),
  content: z.union([z.string(), z.array(Part)]).nullish(),
});

/** What only tunes a model is the agent's to say, and is ignored. What would change the answer's shape is refused. */
const CompletionRequest = z.object({
  messages: z.array(Message),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  store: z.boolean().nullish().describe("Keep the session that this request starts"),
  session_id: Id.optional().describe("Continue this session; also as metadata.session_id or the header X-Session-Id"),
  metadata: z.object({ session_id: Id.optional() }).nullish(),
  n: z.literal(1, "must be 1").nullish(),
  tool_choice: z.enum(["auto", "none"], "must be auto or none: the agent calls only its own tools").nullish(),
  response_format: z.object({ type: z.literal("text", "must be text") }).nullish(),
});

export const openAiEndpoints = [
  endpoint(
    "GET /v1/models",
    {
      summary: "The agent, as the one model",
      response: z.object({ object: z.literal("list"), data: z.array(PiObject) }),
    },
    ({ sessions }) => ({
      object: "list" as const,
      data: [modelOf(sessions)],
    }),
  ),

  endpoint("GET /v1/models/:model", { summary: "The agent, under any name", response: PiObject }, ({ sessions }) =>
    modelOf(sessions),
  ),

  endpoint(
    "POST /v1/chat/completions",
    {
      summary: "Answer as OpenAI's chat completions do, streamed or whole",
      body: CompletionRequest,
      bodyLimit: LIMITS.messageBodyBytes,
      response: PiObject,
    },
    async ({ c, sessions, body }) => {
      const { outgoing } = c.env;
      const named = body.session_id ?? body.metadata?.session_id ?? c.req.header("x-session-id");
      const { past, asked } = splitConversation(body.messages.map(toClientMessage));
      if (!named) assertRoom(c, sessions);
      const session = await (named === "default"
        ? sessions.getDefault()
        : named
          ? sessions.get(named)
          : sessions.create({ temporary: !body.store }));
      if (named || body.store) outgoing.setHeader("X-Session-Id", session.id);
      else if (outgoing.destroyed) await sessions.erase(session.id);
      else outgoing.on("close", () => sessions.erase(session.id).catch(() => {}));
      if (!named) await addHistory(session, past);
      // OpenAI's clients would otherwise send it again after a failure, and tools may have run by then.
      outgoing.setHeader("X-Should-Retry", "false");
      const reply = await ask(c, session, asked);

      const head = {
        id: `chatcmpl-${reply.messageId}`,
        created: Math.floor(Date.now() / 1000),
        model: modelOf(sessions).id,
      };
      if (body.stream) return stream(c, reply, head, !!body.stream_options?.include_usage);
      await reply.whole();
      const choice = {
        index: 0,
        message: { role: "assistant", content: reply.text, refusal: null },
        logprobs: null,
        finish_reason: "stop",
      };
      return { ...head, object: "chat.completion", choices: [choice], usage: usageOf(reply) };
    },
  ),
];

function stream(c: Context, reply: Reply, head: object, withUsage: boolean): Response {
  const events = openEvents(c, {});
  const send = (fields: object) => events.send({ ...head, object: "chat.completion.chunk", ...fields });
  const sendDelta = (delta: object, finish_reason: string | null = null) =>
    send({ choices: [{ index: 0, delta, finish_reason }] });
  sendDelta({ role: "assistant", content: "" });
  void reply
    .whole(deltasTo(sendDelta))
    .then(() => {
      sendDelta({}, "stop");
      if (withUsage) send({ choices: [], usage: usageOf(reply) });
    })
    .catch((error) => events.send({ error: toPiWebError(error) }))
    .then(events.end);
  return RESPONSE_ALREADY_SENT;
}

/** All that the model says between its tool calls, with a blank line where one came. */
function deltasTo(send: (delta: { content?: string; reasoning_content?: string }) => void): (chunk: Chunk) => void {
  let gap: string | undefined;
  return (chunk) => {
    if (chunk.type === "finish-step" && gap !== undefined) gap = "\n\n";
    if (chunk.type === "reasoning-delta") send({ reasoning_content: chunk.delta });
    if (chunk.type === "data-pi-shell" && chunk.data.output) send({ content: chunk.data.output });
    if (chunk.type !== "text-delta") return;
    send({ content: (gap ?? "") + chunk.delta });
    gap = "";
  };
}

function toClientMessage({ role, content }: z.infer<typeof Message>): ClientMessage {
  const parts = typeof content === "string" ? [{ type: "text" as const, text: content }] : (content ?? []);
  return {
    role: role === "developer" ? "system" : role,
    text: parts
      .flatMap((part) => (part.type === "text" ? part.text : part.type === "refusal" ? part.refusal : []))
      .join("\n\n"),
    files: parts.flatMap((part) =>
      part.type === "image_url"
        ? fileAt(part.image_url.url, "image")
        : part.type === "file"
          ? fileAt(part.file.file_data, part.file.filename)
          : [],
    ),
  };
}

function modelOf({ host }: Sessions) {
  return {
    id: basename(host.settings.source.name),
    object: "model",
    created: Math.floor(performance.timeOrigin / 1000),
    owned_by: "pi-web",
  };
}

function usageOf({ usage: { input, output, cacheRead, cacheWrite } }: Reply) {
  const prompt_tokens = input + cacheRead + cacheWrite;
  return {
    prompt_tokens,
    completion_tokens: output,
    total_tokens: prompt_tokens + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  };
}
