import { hash } from "node:crypto";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import { Reply } from "../../host/reply.ts";
import type { Session } from "../../host/session.ts";
import type { Sessions } from "../../host/sessions.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { Id } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Chunk } from "../../protocol/stream.ts";
import { assertRoom, type Context, endpoint } from "../endpoint.ts";
import { COMMON_HEADERS } from "../response.ts";
import {
  addHistory,
  ask,
  type ClientMessage,
  fileAt,
  openEvents,
  splitConversation,
  whileConnected,
} from "./conversation.ts";

const text = z.string().optional();

const ChatRequest = z.object({
  id: Id.describe("A session's id, or any other, which then has a session of its own"),
  messages: z.array(
    z.object({
      id: Id,
      role: z.enum(["system", "user", "assistant"]),
      parts: z.array(z.object({ type: z.string(), text, url: text, filename: text })),
    }),
  ),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: text,
});

const asStream = { response: Chunk, contentType: "text/event-stream" };

/** What the AI SDK's `DefaultChatTransport` calls, at the paths that it calls by default. */
export const aiSdkEndpoints = [
  endpoint(
    "POST /api/chat",
    {
      summary: "Answer a chat as an AI SDK UI message stream",
      body: ChatRequest,
      bodyLimit: LIMITS.messageBodyBytes,
      ...asStream,
    },
    async ({ c, sessions, body: { id: chatId, messages, trigger, messageId } }) => {
      const found = await findSession(sessions, chatId);
      // A session has its own history, so only the last message is news to it.
      const { past, asked } = splitConversation(
        messages.slice(found ? -1 : 0).map((message) => toClientMessage(chatId, message)),
      );
      if (!found) assertRoom(c, sessions);
      const session = found ?? (await sessions.create({ id: idFor(chatId) }));
      if (!found) await addHistory(session, past);
      else if (trigger === "regenerate-message" || messageId !== undefined) await goBackTo(session, asked.id);
      return send(c, session, await ask(c, session, asked));
    },
  ),

  endpoint(
    "GET /api/chat/:chatId/stream",
    { summary: "The chat's reply that is under way, from its start; 204 if none is", ...asStream },
    async ({ c, sessions }) => {
      const session = await findSession(sessions, c.req.param("chatId") ?? "");
      const reply = session && Reply.resume(session);
      return reply
        ? send(c, session, whileConnected(c, reply))
        : new Response(null, { status: 204, headers: COMMON_HEADERS });
    },
  ),
];

async function findSession(sessions: Sessions, chatId: string): Promise<Session | undefined> {
  if (chatId === "default") return sessions.getDefault();
  const record = (await sessions.recordOf(idFor(chatId))) ?? (await sessions.recordOf(chatId));
  return record && sessions.get(record.id);
}

/** The same id for the same names, so that nothing has to remember which chat is which session. */
function idFor(...names: string[]): string {
  return hash("sha256", JSON.stringify(names)).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

function toClientMessage(
  chatId: string,
  { id, role, parts }: z.infer<typeof ChatRequest>["messages"][number],
): ClientMessage {
  return {
    role,
    id: idFor(chatId, id),
    text: parts.flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n\n"),
    files: parts.flatMap(({ type, url = "", filename }) => (type === "file" ? fileAt(url, filename) : [])),
  };
}

/** For an edit or a new try, the conversation forks from before that message, if it ever arrived. */
async function goBackTo(session: Session, messageId: string | undefined): Promise<void> {
  const { entryId } =
    (await session.bridges.transcript.history({})).messages.findLast((one) => one.messageId === messageId) ?? {};
  if (entryId && (await session.call("fork", { entryId })).cancelled)
    throw new PiWebError("FORBIDDEN", "An extension refused to go back to that message.");
}

function send(c: Context, session: Session, reply: Reply): Response {
  const events = openEvents(c, { "X-Vercel-AI-UI-Message-Stream": "v1", "X-Session-Id": session.id });
  events.send({ type: "start", messageMetadata: { sessionId: session.id } });
  void reply
    .follow((chunk) => events.send(toUiChunk(chunk)))
    .then((end) => {
      events.send(
        end.type === "finish" ? { ...end, finishReason: "stop", messageMetadata: { usage: reply.usage } } : end,
      );
      events.end();
    });
  return RESPONSE_ALREADY_SENT;
}

/** Ours are the SDK's chunks already, but for some fields that its clients may refuse. */
function toUiChunk(chunk: Chunk): object {
  if (chunk.type === "finish-step") return { type: chunk.type };
  if ("data" in chunk) return { type: chunk.type, data: chunk.data };
  // The agent runs its tools itself, and the client knows none of them.
  return "toolCallId" in chunk
    ? { ...chunk, isError: undefined, durationMs: undefined, dynamic: true, providerExecuted: true }
    : chunk;
}
