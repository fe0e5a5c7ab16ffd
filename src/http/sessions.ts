import * as z from "zod";
import type { Presence } from "../host/peers.ts";
import type { Sessions } from "../host/sessions.ts";
import { describePhase, liveStatus } from "../host/status.ts";
import { LogEntry } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import {
  Ack,
  CreateSession,
  LogQuery,
  RenameSession,
  SessionDetail,
  SessionId,
  SessionListQuery,
  SessionSummary,
} from "../protocol/http.ts";
import { ReloadStatus } from "../protocol/stream.ts";
import type { SessionRow } from "../store/tables.ts";
import { ACK, assertRoom, endpoint, sessionEndpoint } from "./endpoint.ts";

const MAX_PAGE = 200;

export const sessionEndpoints = [
  endpoint(
    "POST /api/sessions",
    {
      summary: "Create or resume a session, once its agent is ready",
      body: CreateSession,
      response: SessionId,
      status: 201,
    },
    async ({ c, sessions, services, body }) => {
      if (body.resumeId === undefined) {
        assertRoom(c, sessions);
        const cwd = body.mode === undefined ? body.cwd : await services.openWorkspace(body.mode);
        return { sessionId: (await sessions.create({ ...body, cwd })).id };
      }
      const session = await sessions.get(body.resumeId);
      await session.resume();
      if (session.record.auto_close) await session.update({ auto_close: 0 });
      return session.lifecycle.use(() => ({ sessionId: session.id }));
    },
  ),

  endpoint(
    "GET /api/sessions",
    {
      summary: "List sessions, most recently updated first",
      query: SessionListQuery,
      invalid: "INVALID_REQUEST",
      response: z.object({ sessions: z.array(SessionSummary), nextCursor: z.string().optional() }),
    },
    async ({ sessions, query }) => {
      const limit = Math.min(query.limit, MAX_PAGE);
      const [updatedAt, id] = query.cursor?.split(".") ?? [];
      const after = id ? { updated_at: Number(updatedAt), id } : undefined;
      const rows = await sessions.host.store.sessions.list({
        limit: limit + 1,
        text: query.q,
        parent: query.parent,
        after,
      });
      const elsewhere = await sessions.host.peers.presence();
      const last = rows.length > limit ? rows[limit - 1] : undefined;
      return {
        sessions: rows.slice(0, limit).map((row) => summarize(row, sessions, elsewhere)),
        nextCursor: last && `${last.updated_at}.${last.id}`,
      };
    },
  ),

  endpoint(
    "POST /api/sessions/delete",
    { summary: "Erase a session and all that it stored", body: SessionId, invalid: "INVALID_REQUEST", response: Ack },
    async ({ sessions, body }) => {
      await sessions.erase(body.sessionId);
      return ACK;
    },
  ),

  endpoint(
    "POST /api/sessions/rename",
    { summary: "Name a session", body: RenameSession, invalid: "INVALID_REQUEST", response: RenameSession },
    async ({ sessions, body }) => {
      await (await sessions.get(body.sessionId)).rename(body.name);
      return body;
    },
  ),

  sessionEndpoint(
    "GET ",
    { summary: "Describe a session without waking it", response: SessionDetail },
    ({ session, sessions }) => {
      const { phase, runner, reload } = session.lifecycle;
      const { state, error = reload.status?.error } = describePhase(phase);
      return {
        ...summarize(session.record, sessions),
        ...session.bridges.turn.usage,
        lifecycle: state,
        pid: runner?.pid,
        error,
      };
    },
  ),

  sessionEndpoint("DELETE ", { summary: "Stop a session until it is resumed", response: Ack }, async ({ session }) => {
    await session.stop();
    return ACK;
  }),

  sessionEndpoint(
    "POST /reload",
    {
      summary: "Load the agent's code again",
      body: z.object({ force: z.boolean().default(false).describe("Abort a running turn instead of waiting") }),
      response: ReloadStatus.omit({ error: true }),
    },
    async ({ session, body }) => {
      const { lifecycle } = session;
      if (lifecycle.phase.name === "stopped") throw lifecycle.phase.reason;
      const { error, ...status } = await lifecycle.reload.now(body.force);
      if (error) throw PiWebError.from(error);
      return status;
    },
  ),

  sessionEndpoint(
    "GET /logs",
    { summary: "The session's recent log", query: LogQuery, response: z.object({ entries: z.array(LogEntry) }) },
    ({ session, query }) => ({ entries: session.bridges.log.list(query) }),
  ),
];

function summarize(row: SessionRow, sessions: Sessions, elsewhere: readonly Presence[] = []): SessionSummary {
  const session = sessions.peek(row.id);
  const { status = "asleep", activity } =
    (session ? liveStatus(session) : elsewhere.find((one) => row.id in one.sessions)?.sessions[row.id]) ?? {};
  return {
    sessionId: row.id,
    source: row.source,
    cwd: row.has_work_dir ? sessions.host.dataDir.workDir(row.id) : row.cwd,
    parentSessionId: row.parent_id ?? undefined,
    name: row.name ?? undefined,
    preview: row.preview || undefined,
    createdAt: new Date(row.created_at).toISOString(),
    updatedAt: new Date(row.updated_at).toISOString(),
    status: row.stopped ? "stopped" : status,
    activity,
    interrupted: row.turn === "interrupted" || undefined,
  };
}
