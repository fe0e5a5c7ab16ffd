import { hash } from "node:crypto";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import { Reply } from "../../host/reply.ts";
import type { Session } from "../../host/session.ts";
import type { Sessions } from "../../host/sessions.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { Id } from "../../protocol/events.ts";
import type { HistoryMessage } from "../../protocol/history.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Chunk } from "../../protocol/stream.ts";
import { assertRoom, type Context, callerOf, endpoint } from "../endpoint.ts";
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

/** Begins the id of each message that came from a chat. */
const CHAT_PREFIX = "chat-";

/** The latest message to a session, by the name of the token that sent it. A request to resume names no message. */
const latest = new WeakMap<Session, Map<string, string | undefined>>();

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
      else if (trigger === "regenerate-message" || messageId !== undefined)
        await goBackTo(session, asked.id, session.id !== idFor(chatId));
      else await assertNew(session, asked.id);
      const reply = await ask(c, session, asked);
      latest.set(session, (latest.get(session) ?? new Map()).set(callerOf(c)?.name ?? "", asked.id));
      return send(c, session, reply);
    },
  ),

  endpoint(
    "GET /api/chat/:chatId/stream",
    { summary: "The chat's reply that is under way or to come, from its start; 204 if none is", ...asStream },
    async ({ c, sessions }) => {
      const session = await findSession(sessions, c.req.param("chatId") ?? "");
      const reply = session && Reply.resume(session, latest.get(session)?.get(callerOf(c)?.name ?? ""));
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
    id: CHAT_PREFIX + idFor(chatId, id),
    text: parts.flatMap((part) => (part.type === "text" ? (part.text ?? "") : [])).join("\n\n"),
    files: parts.flatMap(({ type, url = "", filename }) => (type === "file" ? fileAt(url, filename) : [])),
  };
}

async function assertNew({ bridges }: Session, messageId = ""): Promise<void> {
  const isThat = (one: HistoryMessage) => one.messageId === messageId;
  if (bridges.inbox.has(messageId) || (await bridges.transcript.history({})).messages.some(isThat))
    throw new PiWebError("CONFLICT", "That message has been sent already. Regenerate it, or give it a new id.");
}

/**
 * For an edit or a new try, the conversation forks from before that message, if it ever arrived. That must cost
 * nobody else anything, and in a shared session the chat's other messages cannot be told from a colleague's.
 */
async function goBackTo(session: Session, messageId: string | undefined, isShared: boolean): Promise<void> {
  const { transcript, inbox } = session.bridges;
  const { messages } = await transcript.history({});
  const at = messages.findLastIndex((one) => one.messageId === messageId);
  const entryId = messages[at]?.entryId;
  if (!entryId) return assertNew(session, messageId);
  if (inbox.isOccupied || (isShared && session.isEngaged))
    throw new PiWebError("CONFLICT", "The session is at work, which going back would cut off. Try again after it.");
  if (messages.slice(at + 1).some(({ messageId: id }) => id && (isShared || !id.startsWith(CHAT_PREFIX))))
    throw new PiWebError("CONFLICT", "Going back would drop a later message that may be another's. Send a new one.");
  if ((await session.call("fork", { entryId })).cancelled)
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
