import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import type { ResponseHead, RouteCall, RouteClient } from "../host/bridges/routes.ts";
import type { Session } from "../host/session.ts";
import { AgentRouteInfo } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import { type Context, type Endpoint, type Parts, rawEndpoint, sessionOf } from "./endpoint.ts";
import { SANDBOX } from "./panel-files.ts";
import { parseJson, queryOf, readText } from "./request.ts";
import { COMMON_HEADERS, json, jsonText } from "./response.ts";
import type { Tokens } from "./tokens.ts";

/** A page that a handler makes may quote its caller, and must not have the rights of the app, whose origin it shares. */
const POLICY = "content-security-policy";
const RESPONSE_HEADERS = Object.fromEntries(
  new Headers({ ...COMMON_HEADERS, "X-Accel-Buffering": "no", [POLICY]: SANDBOX }),
);
const CREDENTIALS = new Set(["authorization", "x-api-key", "cookie"]);
/** These belong to the connection, or would act on the whole origin. */
const NOT_RETURNED =
  /^(connection|keep-alive|transfer-encoding|content-length|upgrade|set-cookie|clear-site-data|service-worker-allowed)$/;

export const agentRouteEndpoints = [
  ...endpointsAt("/api/sessions/:id/agent-routes", "the session's"),
  ...endpointsAt("/agent-routes", "the default session's"),
];

function endpointsAt(base: `/${string}`, whose: string): Endpoint[] {
  const call = {
    summary: `Call one of ${whose} routes`,
    response: z.unknown(),
    contentType: "application/json",
    open: "local",
  } as const;
  return [
    rawEndpoint(
      `GET ${base}`,
      { summary: `List ${whose} routes`, response: z.object({ routes: z.array(AgentRouteInfo) }), open: "local" },
      async (c, parts) => {
        const session = await servingSession(c, parts);
        return json({ routes: await session.bridges.routes.list() });
      },
    ),
    { ...rawEndpoint(`GET ${base}/:name`, call, callRoute), takesAnyMethod: true },
    rawEndpoint(`POST ${base}/:name`, { ...call, body: z.unknown() }, callRoute),
  ];
}

async function callRoute(c: Context, parts: Parts): Promise<Response> {
  const found = servingSession(c, parts);
  const session = found instanceof Promise ? await found : found;
  const { incoming, outgoing, caller } = c.env;
  const headers: IncomingHttpHeaders = {};
  for (const name in incoming.headers) if (!CREDENTIALS.has(name)) headers[name] = incoming.headers[name];
  const call: RouteCall = {
    name: c.req.param("name") ?? "",
    method: incoming.method ?? "",
    query: queryOf(c),
    headers: headers as Record<string, string>,
    caller: caller && { name: caller.name },
  };
  if (call.query.token !== undefined || headers.referer?.includes("token=")) dropTokens(call, parts.access.tokens);
  if (call.method === "POST") {
    try {
      call.body = await readText(c, parts.settings.agentRoutes.bodyLimit, "INVALID_BODY");
      if (call.body) parseJson(call.body, "INVALID_BODY");
    } catch (error) {
      call.bodyError = error;
    }
  }
  const text = await session.bridges.routes.call(call, new Client(outgoing));
  return text === undefined ? RESPONSE_ALREADY_SENT : jsonText(text);
}

/** The link that signs a browser in has a token, which so comes in addresses. Any other `token` is the route's own. */
function dropTokens({ query, headers = {} }: RouteCall, tokens: Tokens): void {
  const tokensIn = (address = "") => new URLSearchParams(address.split("?")[1]).getAll("token");
  for (const token of [query.token, ...tokensIn(headers.referer)]) {
    if (!token || !tokens.withToken(token)) continue;
    if (query.token === token) delete query.token;
    // A proxy may repeat the address in a header of its own.
    for (const [name, value] of Object.entries(headers))
      if (tokensIn(String(value)).includes(token)) delete headers[name];
  }
}

class Client implements RouteClient {
  constructor(private readonly outgoing: ServerResponse) {}

  onStale(why: string): void {
    this.outgoing.setHeader("X-Pi-Web-Stale", `reload-${why}`);
  }

  onLeave(cancel: () => void): void {
    const { outgoing } = this;
    if (outgoing.destroyed) cancel();
    else outgoing.on("close", () => outgoing.writableFinished || cancel());
  }

  async stream({ status, headers }: ResponseHead, body: Buffer | AsyncIterable<Buffer>, bytes?: number): Promise<void> {
    const { outgoing } = this;
    const length = Buffer.isBuffer(body) ? body.length : bytes;
    const all: OutgoingHttpHeaders = { ...RESPONSE_HEADERS };
    for (const [name, value] of headers) {
      if (!NOT_RETURNED.test(name)) all[name] = name === POLICY ? `${SANDBOX}, ${value}` : value;
    }
    if (length !== undefined && status !== 204) all["content-length"] = length;
    try {
      outgoing.writeHead(status, all);
    } catch (error) {
      return void outgoing.destroy(error as Error); // Node takes fewer characters in a header than `Headers` does.
    }
    if (Buffer.isBuffer(body)) return void outgoing.end(body);
    outgoing.flushHeaders();
    await pipeline(body, outgoing).catch(() => {}); // The connection is cut, which is all that can still be said.
  }
}

function servingSession(c: Context, parts: Parts): Session | Promise<Session> {
  if (!parts.settings.agentRoutes.disabled) return sessionOf(c, parts);
  throw new PiWebError("NOT_FOUND", "Agent routes are turned off by PI_WEB_AGENT_ROUTES_DISABLED.");
}
