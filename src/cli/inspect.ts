import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { mayHaveEntry } from "../host/source/entry.ts";
import type { LogEntry } from "../protocol/agent.ts";
import type { SessionSummary } from "../protocol/http.ts";
import { backUp } from "../store/backup.ts";
import { isOnlyCache } from "../store/data-dir.ts";
import { databaseIn, locate } from "./config.ts";
import { type ConnectOptions, connect, findHost } from "./connect.ts";
import type { HostFlags } from "./flags.ts";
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

export async function backUpTo(dir: string, source: string | undefined, flags: HostFlags): Promise<void> {
  const { dataDir, env } = locate(source, flags);
  if (databaseIn(env) || isOnlyCache(dataDir))
    throw new Error("This agent's data is in PostgreSQL. Back it up with pg_dump.");
  await backUp(dataDir, resolve(dir));
  console.log(`Backed up to ${resolve(dir)}`);
}

export async function listTokens(source: string | undefined, options: ConnectOptions): Promise<void> {
  agentMeant(source, options.flags);
  const { client } = await connect(source, options);
  const { tokens } = await client.call<{ tokens: { name: string; createdAt: string }[] }>("GET", "/api/tokens");
  console.log(
    tokens.map(({ name, createdAt }) => `${createdAt.slice(0, 10)}  ${name}`).join("\n") ||
      "There are no named tokens.",
  );
}

export async function createToken(name: string, source: string | undefined, options: ConnectOptions): Promise<void> {
  const agent = agentMeant(source, options.flags);
  const { client } = await connect(source, options);
  const { token } = await client.call<{ token: string }>("POST", "/api/tokens", { name });
  console.error(`A token for ${name}, to call ${agent}:`);
  console.log(token);
}

export async function revokeToken(name: string, source: string | undefined, options: ConnectOptions): Promise<void> {
  agentMeant(source, options.flags);
  const { client } = await connect(source, options);
  await client.call("DELETE", `/api/tokens/${encodeURIComponent(name)}`);
  console.log(`Revoked ${name}`);
}

/** The agent's name. Any folder can be served, so one that shows no sign of an agent must be asked for by name. */
function agentMeant(argument: string | undefined, flags: HostFlags): string {
  const { source, env, dataDir } = locate(argument, flags);
  const isNamed = argument !== undefined || !!env.PI_WEB_DEFAULT_SOURCE || source.type === "git";
  if (isNamed || existsSync(dataDir) || mayHaveEntry({ source: source.name, path: source.path })) return source.name;
  throw new Error(
    `${source.name} has no agent and no data. Run this in the agent's folder, or name it last: ./my-agent`,
  );
}
