import { setTimeout as sleep } from "node:timers/promises";
import type { HostEvent } from "../host/context.ts";
import type { Spares } from "../host/process/spares.ts";
import type { Sessions } from "../host/sessions.ts";
import { messageOf, toPiWebError } from "../protocol/errors.ts";
import { configure } from "./config.ts";
import type { ServeFlags } from "./flags.ts";
import { type CleanUp, openHost, runCleanUp } from "./host.ts";
import { untilSignal } from "./signals.ts";
import { type CommandEvent, printJson, signInLink, Terminal } from "./terminal.ts";

/** Services wait for the default session, but not for long. */
const SERVICES_WAIT_MS = 1000;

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
    terminal.token = config.token;
    spares.expectsNewCode = settings.watch;
    let onStarted = (_sessionId: string) => {};
    const report = (event: HostEvent) => (event.type === "started" ? onStarted(event.sessionId) : print(event));
    const { url, sessions, events, services, access } = await openHost(config, { spares, webDir, report, cleanUp });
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
    onStarted = (sessionId) => {
      const session = sessions.peek(sessionId);
      if (!session || !sessions.isDefault(session)) return;
      const routes = config.http.agentRoutes.disabled ? [] : session.agent.routes;
      const event = {
        type: "ready",
        url,
        sessionId,
        model: session.bridges.turn.usage?.model,
        routes,
        routesNeedToken: !access.admitsLocal,
      } as const;
      if (JSON.stringify(event) !== printed) print(event);
      printed = JSON.stringify(event);
    };
    const started = (await sessions.resumeDefault()).lifecycle.use(() => true).catch(() => false);
    services.start(Promise.race([started, sleep(SERVICES_WAIT_MS)]));
    await sessions.recover();
    if ((await Promise.race([started, signalled])) === false) {
      if (!settings.watch) return 1;
      warn("Waiting for a fix.");
    }
    await events.start();
    const isInteractive = process.stdout.isTTY && !flags.json && !process.env.CI && !process.env.SSH_CONNECTION;
    if (flags.open ?? isInteractive) void openBrowser(signInLink(url, config.token), warn);
    if ((await signalled) === "SIGTERM") await drain(sessions, config.drainMs, warn);
    return 0;
  } catch (error) {
    print({ type: "fatal", error: toPiWebError(error).toJSON() });
    return 1;
  } finally {
    await runCleanUp(cleanUp);
  }
}

/** Starts no new turn, and gives those that are running a while to end. */
async function drain(sessions: Sessions, ms: number, warn: (message: string) => void): Promise<void> {
  const deadline = performance.now() + ms;
  sessions.host.isDraining = true;
  if (ms === 0 || !sessions.isBusy()) return;
  warn(`Waiting up to ${ms} ms for running turns to end.`);
  do await sleep(20);
  while (sessions.isBusy() && performance.now() < deadline);
}

async function openBrowser(link: string, warn: (message: string) => void): Promise<void> {
  try {
    await (await import("open")).default(link);
  } catch (error) {
    warn(`Could not open a browser: ${messageOf(error)}`);
  }
}
