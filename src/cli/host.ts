import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Events } from "../events/events.ts";
import type { AddOn } from "../host/add-on.ts";
import { Links } from "../host/attachments/links.ts";
import type { HostContext, HostEvent } from "../host/context.ts";
import { Metrics } from "../host/metrics.ts";
import type { Spares } from "../host/process/spares.ts";
import { Residents } from "../host/residents.ts";
import { Sessions } from "../host/sessions.ts";
import { Watchers } from "../host/watchers.ts";
import { Access } from "../http/access.ts";
import { createApp } from "../http/app.ts";
import { errorResponse } from "../http/response.ts";
import { serveStreamSockets } from "../http/stream-socket.ts";
import { Tokens } from "../http/tokens.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { Services } from "../services/services.ts";
import { claimDataDir } from "../store/data-dir.ts";
import { sqliteDialect } from "../store/sqlite.ts";
import { openStore } from "../store/store.ts";
import type { Config } from "./config.ts";
import { listen } from "./listen.ts";

/** Steps to take, last first, when the command ends. */
export type CleanUp = (() => unknown)[];

export interface HostOptions {
  spares: Spares;
  webDir: string;
  report(event: HostEvent): void;
  cleanUp: CleanUp;
}

export type Host = Awaited<ReturnType<typeof openHost>>;

/** Wires the parts together, and listens. Nothing runs by itself until the caller starts it. */
export async function openHost(config: Config, { spares, webDir, report, cleanUp }: HostOptions) {
  const settings = config.host;
  const { basePath } = config.http;
  const { dataDir, store } = await openData(settings.dataDir, cleanUp);
  const addOns: AddOn[] = [];
  const context: HostContext = {
    settings,
    store,
    dataDir,
    spares,
    addOns,
    report,
    links: await Links.open(store.meta, settings.attachments),
    watchers: new Watchers(settings, report, addOns),
    residents: new Residents(settings),
    metrics: new Metrics(),
    isDraining: false,
  };
  const sessions = new Sessions(context, config.clones);
  const events = await Events.open(sessions, config.events);
  const services = new Services(events);
  addOns.push(events, services);
  const access = new Access(config.access, new Tokens(config.token, store.tokens));
  await access.tokens.load();

  const app = createApp({ sessions, events, services, settings: { ...config.http, webDir }, access });
  const errorHandler = (error: unknown) => errorResponse(new PiWebError("INVALID_REQUEST", messageOf(error)));
  const server = createServer(
    { keepAliveTimeout: 65_000 },
    below(basePath, getRequestListener(app.fetch, { errorHandler })),
  );
  serveStreamSockets(server, sessions, access);
  const url = (await listen(server, config.listen, (message) => report({ type: "warning", message }))) + basePath;
  cleanUp.push(async () => {
    server.close();
    await Promise.all([events, services, sessions].map((part) => part[Symbol.asyncDispose]()));
  });
  dataDir.announce(url);
  events.url = url;
  return { url, server, sessions, events, services, access };
}

export async function runCleanUp(cleanUp: CleanUp): Promise<void> {
  for (let step = cleanUp.pop(); step; step = cleanUp.pop()) await step();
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

/** Some proxies take the base path off and some do not, so a request may come either way. */
function below(
  basePath: string,
  listener: (request: IncomingMessage, response: ServerResponse) => unknown,
): typeof listener {
  if (!basePath) return listener;
  return (request, response) => {
    const rest = request.url?.startsWith(basePath) ? request.url.slice(basePath.length) : "other";
    if (/^($|[/?])/.test(rest)) request.url = rest.startsWith("/") ? rest : `/${rest}`;
    return listener(request, response);
  };
}
