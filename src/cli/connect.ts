import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { HostEvent } from "../host/context.ts";
import { Client } from "../protocol/client.ts";
import { holderOf, isOnlyCache } from "../store/data-dir.ts";
import type { CleanUp } from "./clean-up.ts";
import { configure, databaseIn, locate } from "./config.ts";
import { DEFAULT_FLAGS, type HostFlags, type Installation, startSpares } from "./flags.ts";
import { untilSignal } from "./signals.ts";

const WAIT_FOR_HOST_MS = 15_000;
const SHARED_FOR_MS = 1500;

export interface ConnectOptions extends Installation {
  flags: HostFlags;
  cleanUp: CleanUp;
  report?(event: HostEvent): void;
}

/** A client of the host that serves a source. If none does, one runs in this process for as long as the command. */
export async function connect(source: string | undefined, options: ConnectOptions): Promise<{ client: Client }> {
  const { dataDir, env } = locate(source, options.flags);
  for (const deadline = performance.now() + WAIT_FOR_HOST_MS; ; await sleep(50)) {
    const client = await findHost(source, options.flags);
    if (client) return { client };
    if (!holderOf(dataDir) && (databaseIn(env) || isOnlyCache(dataDir)))
      throw new Error("This agent's data is in PostgreSQL, and none of its hosts is running on this machine.");
    const isLast = performance.now() > deadline;
    try {
      if (isLast || !holderOf(dataDir)) return await openOwnHost(source, options);
    } catch (error) {
      // Another command may have been quicker.
      if (isLast || !holderOf(dataDir)) throw error;
    }
  }
}

/** Only one that is running, and takes new work. */
export async function findHost(source: string | undefined, flags: HostFlags): Promise<Client | undefined> {
  const { url, token } = holderOf(locate(source, flags).dataDir) ?? {};
  const client = url && token ? new Client(url, token) : undefined;
  return client?.call("GET", "/api/health").then(
    () => client,
    () => undefined,
  );
}

/** A host on data of its own, which goes when the command ends. */
export function openScratchHost(source: string | undefined, options: ConnectOptions) {
  const dataDir = mkdtempSync(join(tmpdir(), "pi-web-"));
  options.cleanUp.push(() => rmSync(dataDir, { recursive: true, force: true }));
  return openOwnHost(source, { ...options, flags: { ...options.flags, dataDir } });
}

/** It runs no schedules and no services, and watches nothing. */
export async function openOwnHost(
  source: string | undefined,
  { flags, cleanUp, report = () => {}, ...installation }: ConnectOptions,
) {
  const all = { ...DEFAULT_FLAGS, ...flags, spares: 0, port: 0, host: "127.0.0.1", json: false };
  const spares = startSpares(installation, all);
  cleanUp.push(() => spares[Symbol.asyncDispose]());
  const config = await configure(source, all, (message) => report({ type: "warning", message }));
  config.host.watch = false;
  config.cluster = undefined;
  const { openHost } = await import("./host.ts");
  const host = await openHost(config, { spares, webDir: installation.webDir, report, cleanUp });
  const { sessions } = host.parts;
  let lastSharedAt: number | undefined;
  host.server.on("request", ({ url }) => {
    if (lastSharedAt !== undefined || url === "/api/health") lastSharedAt = performance.now();
  });
  // Children that were spawned are in this process's care, and so are other commands that have found it running.
  const untilIdle = async () => {
    do await sleep(20);
    while (sessions.isBusy() || performance.now() - (lastSharedAt ?? -SHARED_FOR_MS) < SHARED_FOR_MS);
    sessions.host.isDraining = true;
  };
  cleanUp.push(() => Promise.race([untilIdle(), untilSignal()]));
  return { client: new Client(host.url, config.token), host };
}
