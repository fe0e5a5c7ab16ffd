import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import type { Session } from "../host/session.ts";
import { PiWebError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { StreamEvent } from "../protocol/stream.ts";
import { sessionEndpoint } from "./endpoint.ts";
import { STREAM_HEADERS } from "./response.ts";

export const streamEndpoints = [
  sessionEndpoint(
    "GET /stream",
    {
      summary: "The session's events, resumed after Last-Event-ID",
      query: z.object({ lastEventId: z.string().optional().describe("For clients that cannot set the header") }),
      response: StreamEvent,
      contentType: "text/event-stream",
    },
    async ({ c, session, query }) => {
      await readyToStream(session);
      const { incoming, outgoing } = c.env;
      outgoing.writeHead(200, STREAM_HEADERS);
      outgoing.flushHeaders();
      if (!outgoing.destroyed)
        session.connect(outgoing, Number(incoming.headers["last-event-id"] ?? query.lastEventId));
      return RESPONSE_ALREADY_SENT;
    },
  ),
];

export async function readyToStream(session: Session): Promise<void> {
  await session.bridges.state.entries();
  if (session.record.stopped || session.lifecycle.phase.name === "stopped") {
    throw new PiWebError("SESSION_ENDED", "The session is stopped. Resume it before opening its stream.");
  }
  if (session.stream.clientCount >= LIMITS.streamsPerSession) {
    throw new PiWebError("TOO_MANY_REQUESTS", `The session already has ${LIMITS.streamsPerSession} streams open.`);
  }
}
