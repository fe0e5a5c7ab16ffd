import { setTimeout as sleep } from "node:timers/promises";
import type { HostEvent } from "../host/context.ts";
import { Client } from "../protocol/client.ts";
import { holderOf, isOnlyCache } from "../store/data-dir.ts";
import type { CleanUp } from "./clean-up.ts";
import type { HostFlags, Installation } from "./flags.ts";
import { databaseIn, locate } from "./locate.ts";

const WAIT_FOR_HOST_MS = 15_000;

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
      if (isLast || !holderOf(dataDir)) return await (await import("./own-host.ts")).openOwnHost(source, options);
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
