import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../protocol/client.ts";
import type { ConnectOptions } from "./connect.ts";
import { DEFAULT_FLAGS } from "./flags.ts";
import { untilSignal } from "./signals.ts";
import { startSpares } from "./spares.ts";

const SHARED_FOR_MS = 1500;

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
  const { configure } = await import("./config.ts");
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
