import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import type { HostEvent } from "../host/context.ts";
import { Metrics } from "../host/metrics.ts";
import type { Spares } from "../host/process/spares.ts";
import { createApp } from "../http/app.ts";
import { errorResponse } from "../http/response.ts";
import { serveStreamSockets } from "../http/stream-socket.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { claimDataDir, type DataDir } from "../store/data-dir.ts";
import { openAlone } from "./alone.ts";
import type { CleanUp } from "./clean-up.ts";
import type { Config } from "./config.ts";
import { listen } from "./listen.ts";
import type { OpenParts } from "./parts.ts";

/** For answers that are on their way when the host stops listening. */
const LAST_ANSWERS_MS = 2000;

export interface HostOptions {
  spares: Spares;
  webDir: string;
  report(event: HostEvent): void;
  cleanUp: CleanUp;
}

type Listener = (request: IncomingMessage, response: ServerResponse) => unknown;

export type Host = Awaited<ReturnType<typeof openHost>>;

/** Takes the data folder, listens, and opens the parts that answer. */
export async function openHost(config: Config, { spares, webDir, report, cleanUp }: HostOptions) {
  const { basePath } = config.http;
  const dataDir = openDataDir(config);
  cleanUp.push(() => dataDir[Symbol.dispose]());
  const opened = Promise.withResolvers<void>();
  let answer: Listener = (request, response) => opened.promise.then(() => answer(request, response));
  const server = createServer(
    { keepAliveTimeout: 65_000 },
    below(basePath, (request, response) => answer(request, response)),
  );
  const url = (await listen(server, config.listen, (message) => report({ type: "warning", message }))) + basePath;
  const ground = { dataDir, spares, report, url, webDir, metrics: new Metrics() };

  let lease: number | undefined;
  async function open(): Promise<OpenParts> {
    const parts = config.cluster
      ? await (await import("./clustered.ts")).openClustered(config, ground, lease)
      : await openAlone(config, ground);
    const errorHandler = (error: unknown) => errorResponse(new PiWebError("INVALID_REQUEST", messageOf(error)));
    answer = getRequestListener(createApp(parts).fetch, { errorHandler });
    lease = parts.lease;
    dataDir.announce(url, parts.token);
    return parts;
  }

  const host = {
    url,
    server,
    parts: await open(),
    /** After the parts have been lost and closed. Until it succeeds, they answer 503. */
    async reopen() {
      host.parts = await open();
    },
    /** Takes no more requests, and gives those that it has a moment, or `ms` if another host is working on them. */
    async stopListening(ms: number) {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const deadline = performance.now() + ms; host.parts.forwarder?.waiting && performance.now() < deadline; )
        await sleep(20);
      const closing = setInterval(() => server.closeIdleConnections(), 20);
      await Promise.race([closed, sleep(LAST_ANSWERS_MS)]);
      clearInterval(closing);
    },
  };
  opened.resolve();
  serveStreamSockets(server, () => host.parts);
  cleanUp.push(() => {
    server.close();
    return host.parts.close();
  });
  return host;
}

function openDataDir({ host, cluster, workspaces }: Config): DataDir {
  try {
    return claimDataDir(host.dataDir, { isCache: cluster !== undefined, workspaces });
  } catch (error) {
    throw new Error(`Cannot use the data folder ${host.dataDir}: ${messageOf(error)}`);
  }
}

/** Some proxies take the base path off and some do not, so a request may come either way. */
function below(basePath: string, listener: Listener): Listener {
  if (!basePath) return listener;
  return (request, response) => {
    const rest = request.url?.startsWith(basePath) ? request.url.slice(basePath.length) : "other";
    if (/^($|[/?])/.test(rest)) request.url = rest.startsWith("/") ? rest : `/${rest}`;
    return listener(request, response);
  };
}
