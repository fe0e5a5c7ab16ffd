import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import { withMarkers } from "../host/attachments/mentions.ts";
import { Reply } from "../host/reply.ts";
import type { Session } from "../host/session.ts";
import { type InboxItem, PiObject, Queue } from "../protocol/agent.ts";
import { commands } from "../protocol/frames.ts";
import { Accepted, Ack, Answered, Ask, History, HistoryQuery, Prompt, QueuedMessage } from "../protocol/http.ts";
import { LIMITS } from "../protocol/limits.ts";
import { openEvents, whileConnected } from "./clients/conversation.ts";
import { ACK, type Context, callerOf, sessionEndpoint } from "./endpoint.ts";

/** Compaction, and the hooks around a fork, may ask a model or a person. */
const SLOW_COMMAND_MS = 10 * 60_000;

const bodyLimit = LIMITS.messageBodyBytes;

export const messageEndpoints = [
  sessionEndpoint(
    "POST /messages",
    { summary: "Send a message or a slash command", body: Prompt, bodyLimit, response: Accepted },
    ({ c, session, body }) => send(c, session, body, body.streamingBehavior),
  ),

  sessionEndpoint(
    "POST /ask",
    {
      summary: "Send a message, and answer with its reply once that is whole",
      body: Ask,
      bodyLimit,
      response: Answered,
    },
    async ({ c, session, body }) => {
      const reply = await Reply.to(session, await toItem(c, session, body, "followUp"));
      whileConnected(c, reply, body.cancelOnLeave ? "cancel" : "leave");
      if (!body.stream) return reply.whole();
      const events = openEvents(c, {});
      reply.followDialogs((dialog) => events.send({ dialog }));
      void reply
        .whole((chunk) => events.send({ chunk }))
        .then(
          (answer) => events.send({ answer }),
          (error) => events.send({ error }),
        )
        .then(events.end);
      return RESPONSE_ALREADY_SENT;
    },
  ),

  ...(
    [
      ["POST /steer", "steer", "Send a message that a running turn takes before its next step"],
      ["POST /follow_up", "followUp", "Send a message that waits for a running turn's last step"],
    ] as const
  ).map(([route, behavior, summary]) =>
    sessionEndpoint(route, { summary, body: QueuedMessage, bodyLimit, response: Accepted }, ({ c, session, body }) =>
      send(c, session, body, behavior),
    ),
  ),

  sessionEndpoint(
    "GET /messages",
    { summary: "The history of the active branch", query: HistoryQuery, response: History },
    async ({ session, query }) => ({
      ...(await session.bridges.transcript.history(query)),
      interrupted: session.snapshot.interrupted,
    }),
  ),

  sessionEndpoint(
    "POST /abort",
    { summary: "End the running turn and close its dialogs", response: Ack },
    async ({ session }) => {
      if (session.lifecycle.phase.name !== "asleep") await session.call("abort", {});
      return ACK;
    },
  ),

  sessionEndpoint(
    "GET /queue",
    { summary: "The messages that wait", response: Queue },
    ({ session }) => session.bridges.inbox.queue,
  ),

  sessionEndpoint(
    "POST /clear_queue",
    { summary: "Remove and return the messages that wait", response: Queue },
    ({ session }) => session.bridges.inbox.clear(),
  ),

  sessionEndpoint(
    "POST /compact",
    {
      summary: "Summarise the conversation to free context",
      body: commands.compact.params,
      response: z.object({ result: PiObject }),
    },
    async ({ session, body }) => ({ result: await session.call("compact", body, SLOW_COMMAND_MS) }),
  ),

  sessionEndpoint(
    "GET /fork-messages",
    { summary: "The messages that a fork can start from", response: commands.get_fork_messages.result },
    ({ session }) => session.call("get_fork_messages", {}),
  ),

  sessionEndpoint(
    "POST /fork",
    {
      summary: "Go back to before a message, under the same session id",
      body: commands.fork.params,
      response: commands.fork.result,
    },
    ({ session, body }) => session.call("fork", body, SLOW_COMMAND_MS),
  ),
];

async function send(...message: Parameters<typeof toItem>) {
  const [, session] = message;
  return { ...ACK, ...(await session.bridges.inbox.add(await toItem(...message))) };
}

async function toItem(
  c: Context,
  session: Session,
  body: z.output<typeof QueuedMessage>,
  behavior: InboxItem["behavior"],
) {
  return { ...(await withMarkers(session, body)), images: body.images, behavior, sender: callerOf(c)?.name };
}
