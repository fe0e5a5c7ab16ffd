import { setTimeout as sleep } from "node:timers/promises";
import type { HostEvent } from "../host/context.ts";
import { NotHere } from "../host/peers.ts";
import type { Spares } from "../host/process/spares.ts";
import type { Session } from "../host/session.ts";
import { messageOf, toPiWebError } from "../protocol/errors.ts";
import { type CleanUp, runCleanUp } from "./clean-up.ts";
import { configure } from "./config.ts";
import type { ServeFlags } from "./flags.ts";
import { type Host, openHost } from "./host.ts";
import { keepMemoryFlat } from "./memory.ts";
import type { OpenParts } from "./parts.ts";
import { untilSignal } from "./signals.ts";
import { type CommandEvent, printJson, signInLink, Terminal } from "./terminal.ts";

/** Services wait for the default session, but not for long. */
const SERVICES_WAIT_MS = 1000;
const REJOIN_EVERY_MS = 500;

/** Runs the host until a signal ends it, and returns the exit code. */
export async function serve(
  argument: string | undefined,
  flags: ServeFlags,
  { spares, webDir }: { spares: Spares; webDir: string },
): Promise<number> {
  const terminal = new Terminal();
  const print = flags.json ? printJson : (event: CommandEvent) => terminal.print(event);
  const warn = (message: string) => print({ type: "warning", message });
  process.on("unhandledRejection", (error) =>
    warn(`Unexpected error: ${(error as Error | undefined)?.stack ?? error}`),
  );
  const signalled = untilSignal();
  const cleanUp: CleanUp = [() => spares[Symbol.asyncDispose]()];

  try {
    const config = await configure(argument, flags, warn);
    const settings = config.host;
    spares.expectsNewCode = settings.watch;
    let onStarted = (_sessionId: string) => {};
    const report = (event: HostEvent) => (event.type === "started" ? onStarted(event.sessionId) : print(event));
    const host = await openHost(config, { spares, webDir, report, cleanUp });
    keepMemoryFlat();
    const { url } = host;
    terminal.token = host.parts.token;
    print({
      type: "listening",
      url,
      source: settings.source.name,
      dataDir: settings.dataDir,
      watching: settings.watch,
      pid: process.pid,
    });

    // The default session's details are printed once it starts, and again whenever a reload changes them.
    let printed = "";
    const describe = ({ agent, bridges }: Session, sessionId: string) => {
      const routes = config.http.agentRoutes.disabled ? [] : agent.routes;
      const event = {
        type: "ready",
        url,
        sessionId,
        model: bridges.turn.usage?.model,
        routes,
        routesNeedToken: !host.parts.access.admitsLocal,
      } as const;
      if (JSON.stringify(event) !== printed) print(event);
      printed = JSON.stringify(event);
    };
    onStarted = (sessionId) => {
      const session = host.parts.sessions.peek(sessionId);
      if (session && host.parts.sessions.isDefault(session)) describe(session, sessionId);
    };

    if ((await Promise.race([start(host.parts, describe, settings.watch), signalled])) === false) {
      if (!settings.watch) return 1;
      warn("Waiting for a fix.");
    }
    const isInteractive = process.stdout.isTTY && !flags.json && !process.env.CI && !process.env.SSH_CONNECTION;
    if (flags.open ?? isInteractive) void openBrowser(signInLink(url, host.parts.token), warn);

    const isLost = () => Promise.race([signalled.then(() => false), host.parts.lost.then(() => true)]);
    while (await isLost()) {
      warn(
        `This host has lost its lease (${await host.parts.lost}), and stopped its runners. It is trying to get another.`,
      );
      await host.parts.close();
      if (!(await rejoin(host, signalled))) return 0;
      warn("This host has a new lease.");
      start(host.parts, describe, true).catch((error) => warn(messageOf(error)));
    }
    if ((await signalled) === "SIGTERM") {
      await Promise.race([host.parts.drain(config.drainMs), host.parts.lost]);
      if (config.cluster) await host.stopListening(config.drainMs);
    }
    return 0;
  } catch (error) {
    print({ type: "fatal", error: toPiWebError(error).toJSON() });
    return 1;
  } finally {
    await runCleanUp(cleanUp);
  }
}

/** Starts the agent, and then, if it loaded or `regardless`, whatever runs by itself. Returns whether it loaded. */
async function start(
  { sessions, events, services }: OpenParts,
  describe: (session: Session, id: string) => void,
  regardless: boolean,
) {
  let tried: Session | undefined;
  const startDefault = async () => {
    try {
      await (await sessions.resumeDefault()).lifecycle.use(() => {});
    } catch (error) {
      if (!(error instanceof NotHere)) throw error;
      // Another host has it. A session for the moment shows that the agent loads here too, and what it declares.
      tried = await sessions.create({});
      await sessions.erase(tried.id);
    }
  };
  const started = startDefault().then(
    () => true,
    () => false,
  );
  services.start(Promise.race([started, sleep(SERVICES_WAIT_MS)]));
  if (!(await started) && !regardless) return false;
  await events.start();
  await sessions.host.peers.begin();
  if (tried) describe(tried, await sessions.findDefaultId());
  return started;
}

/** False if a signal comes first. */
async function rejoin(host: Host, signalled: Promise<unknown>): Promise<boolean> {
  for (;;) {
    if (
      await host.reopen().then(
        () => true,
        () => false,
      )
    )
      return true;
    if (await Promise.race([signalled, sleep(REJOIN_EVERY_MS)])) return false;
  }
}

async function openBrowser(link: string, warn: (message: string) => void): Promise<void> {
  try {
    await (await import("open")).default(link);
  } catch (error) {
    warn(`Could not open a browser: ${messageOf(error)}`);
  }
}
