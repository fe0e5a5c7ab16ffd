import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getCallSites } from "node:util";

import { type PanelServer, SERVE_SEAM_KEY, type ServeOptions } from "../../kit/serve.ts";

const LOOPBACK = "127.0.0.1";
/** Node learns a port only after a tick, and services read it at once, so some are bound ahead. */
const BOUND_AHEAD = 4;
const TAKEN_OPTIONS = ["port", "hostname", "fetch", "error", "development", "idleTimeout", "maxRequestBodySize"];

/** Gives the service in `dir` the one part of Bun that services are written against, `Bun.serve`, and returns `Bun`. */
export async function provideBun(dir: string, report: (error: unknown) => void): Promise<object> {
  const bound: Server[] = [];
  const bind = async () => {
    const server = createServer().unref();
    await once(server.listen(0, LOOPBACK), "listening");
    bound.push(server);
  };
  await Promise.all(Array.from({ length: BOUND_AHEAD }, bind));

  function serve(options: ServeOptions): PanelServer {
    const other = Object.keys(options).find((name) => !TAKEN_OPTIONS.includes(name));
    if (other) throw unavailable(`Bun.serve({ ${other} })`);
    const named = Number(options.port ?? 0);
    const hostname = (named && options.hostname) || LOOPBACK;
    const server = named ? createServer().listen(named, hostname) : bound.pop()?.ref();
    if (!server) throw new Error(`Bun.serve can start at most ${BOUND_AHEAD} servers at the same moment.`);
    if (!named) void bind();
    const port = named || (server.address() as AddressInfo).port;

    const stop = async (closeConnections = false) => {
      server.close();
      if (closeConnections) server.closeAllConnections();
    };
    const handle = only("server", { port, hostname, url: new URL(`http://${hostname}:${port}/`), stop });
    const respond = async (request: Request) => {
      try {
        const response = await options.fetch(request, handle);
        if (!(response instanceof Response)) throw new TypeError("fetch() must return a Response");
        return response;
      } catch (error) {
        report(error);
        return (await options.error?.(error)) ?? new Response("The service failed. See its log.", { status: 500 });
      }
    };
    // The web classes are a third of an idle service's memory, and many a service is never called.
    let listener: Promise<ReturnType<typeof import("@hono/node-server").getRequestListener>> | undefined;
    server.on("request", async (request, response) => {
      if (hostname === LOOPBACK && isFromAnotherSite(request.headers)) return void response.writeHead(403).end();
      listener ??= import("@hono/node-server").then(({ getRequestListener }) =>
        getRequestListener(respond, { overrideGlobalObjects: false }),
      );
      await (await listener)(request, response);
    });
    return handle;
  }

  Object.assign(globalThis, { [SERVE_SEAM_KEY]: serve });
  const bun = only("Bun", { serve });
  // A library that saw it would take this process for Bun.
  const isOwnCode = () => !(getCallSites(3)[2]?.scriptName ?? "").replace(dir, "").includes("node_modules");
  Object.defineProperty(globalThis, "Bun", { get: () => (isOwnCode() ? bun : undefined), configurable: true });
  return bun;
}

/** Services answer every origin, for the sake of their panels, which come through the host without these headers. */
function isFromAnotherSite({ host = "", origin, "sec-fetch-site": site = "none" }: IncomingHttpHeaders): boolean {
  const isOwnName = /^(127\.0\.0\.1|localhost):\d+$/.test(host);
  return (
    !isOwnName || (origin !== undefined && origin !== `http://${host}`) || (site !== "none" && site !== "same-origin")
  );
}

/** Reading any other member says why it is not there. */
function only<T extends object>(name: string, members: T): T {
  return new Proxy(members, {
    get(target, key) {
      if (typeof key === "symbol" || key in target || /^(then|toJSON|default|__esModule)$/.test(key))
        return Reflect.get(target, key);
      throw unavailable(`${name}.${key}`);
    },
  });
}

function unavailable(what: string): Error {
  return new Error(
    `${what} is not available: services run on Node here, and of Bun's API have only Bun.serve({ port, fetch })`,
  );
}
