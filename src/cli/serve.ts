import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { Events } from "../events/events.ts";
import type { AddOn } from "../host/add-on.ts";
import { Links } from "../host/attachments/links.ts";
import type { HostContext, HostEvent } from "../host/context.ts";
import type { Spares } from "../host/process/spares.ts";
import { Residents } from "../host/residents.ts";
import { Sessions } from "../host/sessions.ts";
import { Watchers } from "../host/watchers.ts";
import { createApp } from "../http/app.ts";
import { errorResponse } from "../http/response.ts";
import { serveStreamSockets } from "../http/stream-socket.ts";
import { messageOf, PiWebError, toPiWebError } from "../protocol/errors.ts";
import { Services } from "../services/services.ts";
import { claimDataDir } from "../store/data-dir.ts";
import { sqliteDialect } from "../store/sqlite.ts";
import { openStore } from "../store/store.ts";
import { configure } from "./config.ts";
import type { ServeFlags } from "./flags.ts";
import { listen } from "./listen.ts";
import { type CommandEvent, printJson, signInLink, Terminal } from "./terminal.ts";

/** Ctrl-C reaches the host twice when a launcher passes it on. A later one means "now". */
const SAME_SIGNAL_MS = 500;

type CleanUp = (() => unknown)[];

/** Runs the host until a signal ends it, and returns the exit code. This is where the parts are wired together. */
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
    const { dataDir, store } = await openData(settings.dataDir, cleanUp);

    let onStarted = (_sessionId: string) => {};
    const report = (event: HostEvent) => (event.type === "started" ? onStarted(event.sessionId) : print(event));
    const addOns: AddOn[] = [];
    const watchers = new Watchers(settings, report, addOns);
    const links = await Links.open(store.meta, settings.attachments);
    const host: HostContext = {
      links,
      settings,
      store,
      dataDir,
      spares,
      watchers,
      addOns,
      report,
      residents: new Residents(settings),
    };
    const sessions = new Sessions(host, config.clones);
    const events = await Events.open(sessions, config.events);
    const services = new Services(events);
    addOns.push(events, services);
    const { access } = config;
    const app = createApp({ sessions, events, services, settings: { ...config.http, webDir }, access });
    const errorHandler = (error: unknown) => errorResponse(new PiWebError("INVALID_REQUEST", messageOf(error)));
    const server = createServer({ keepAliveTimeout: 65_000 }, getRequestListener(app.fetch, { errorHandler }));
    serveStreamSockets(server, sessions, access);
    const url = await listen(server, config.listen, warn);
    cleanUp.push(async () => {
      server.close();
      await Promise.all([events, services, sessions].map((part) => part[Symbol.asyncDispose]()));
    });
    dataDir.announce(url);
    events.url = url;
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
    services.start(Promise.race([started, sleep(1000)]));
    await sessions.recover();
    if ((await Promise.race([started, signalled])) === false) {
      if (!settings.watch) return 1;
      warn("Waiting for a fix.");
    }
    await events.start();
    const isInteractive = process.stdout.isTTY && !flags.json && !process.env.CI && !process.env.SSH_CONNECTION;
    if (flags.open ?? isInteractive) void openBrowser(signInLink(url, config.token), warn);
    await signalled;
    return 0;
  } catch (error) {
    print({ type: "fatal", error: toPiWebError(error).toJSON() });
    return 1;
  } finally {
    for (const step of cleanUp.toReversed()) await step();
  }
}

async function openData(path: string, cleanUp: CleanUp) {
  try {
    const dataDir = claimDataDir(path);
    cleanUp.push(() => dataDir[Symbol.dispose]());
    const store = await openStore(sqliteDialect(dataDir.database));
    cleanUp.push(() => store.close());
    return { dataDir, store };
  } catch (error) {
    throw new Error(`Cannot use the data folder ${path}: ${messageOf(error)}`);
  }
}

function untilSignal(): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        if (performance.now() - firstAt > SAME_SIGNAL_MS) process.exit(1);
        resolve();
      });
    }
  });
}

async function openBrowser(link: string, warn: (message: string) => void): Promise<void> {
  try {
    await (await import("open")).default(link);
  } catch (error) {
    warn(`Could not open a browser: ${messageOf(error)}`);
  }
}
