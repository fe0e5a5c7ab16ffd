import { setTimeout as sleep } from "node:timers/promises";
import type { LogEntry } from "../protocol/agent.ts";
import type { SessionSummary } from "../protocol/http.ts";
import { type ConnectOptions, connect, findHost } from "./connect.ts";
import type { HostFlags } from "./flags.ts";
import { locate } from "./locate.ts";
import { describeLogEntry, plain } from "./terminal.ts";

const FOLLOW_EVERY_MS = 250;

export interface ListFlags extends HostFlags {
  search?: string;
  limit: string;
  json?: boolean;
}

export interface LogFlags extends HostFlags {
  session: string;
  service?: string;
  follow?: boolean;
  level: string;
  json?: boolean;
}

export async function listSessions(
  source: string | undefined,
  options: ConnectOptions & { flags: ListFlags },
): Promise<void> {
  const { search: q = "", limit, json } = options.flags;
  const { client } = await connect(source, options);
  const { sessions } = await client.call<{ sessions: SessionSummary[] }>(
    "GET",
    `/api/sessions?${new URLSearchParams({ q, limit })}`,
  );
  if (json) return console.log(JSON.stringify({ sessions }));
  if (sessions.length === 0) console.log("There are no sessions.");
  for (const { sessionId, status, activity = status, updatedAt, name, preview = "" } of sessions)
    console.log(
      plain(
        `${sessionId}  ${updatedAt.slice(0, 16)}Z  ${activity.padEnd(14)}  ${(name ?? preview).slice(0, 60)}`.trimEnd(),
      ),
    );
}

export async function printLogs(source: string | undefined, flags: LogFlags): Promise<void> {
  const client = await findHost(source, flags);
  if (!client)
    throw new Error(`No host is serving ${locate(source, flags).source.name}, and logs are kept only while one is.`);
  const owner = flags.service
    ? `services/${encodeURIComponent(flags.service)}`
    : `sessions/${encodeURIComponent(flags.session)}`;
  for (let last = { id: 0, ts: 0 }; process.stdout.writable; await sleep(FOLLOW_EVERY_MS)) {
    const query = new URLSearchParams({ level: flags.level, since: String(last.ts) });
    const { entries } = await client.call<{ entries: LogEntry[] }>("GET", `/api/${owner}/logs?${query}`);
    for (const entry of entries.filter(({ id }) => id > last.id))
      console.log(
        flags.json ? JSON.stringify(entry) : `${new Date(entry.ts).toISOString()} ${describeLogEntry(entry)}`,
      );
    last = entries.at(-1) ?? last;
    if (!flags.follow) return;
  }
}
