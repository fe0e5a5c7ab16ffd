import type { IncomingHttpHeaders } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import type { RouteCall } from "../host/bridges/routes.ts";
import type { Peer } from "../host/peers.ts";
import type { Session } from "../host/session.ts";
import { AgentRouteInfo } from "../protocol/agent.ts";
import { PiWebError, toPiWebError } from "../protocol/errors.ts";
import { type Context, type Endpoint, type Parts, rawEndpoint, sessionNamed } from "./endpoint.ts";
import { parseJson, queryOf, readText } from "./request.ts";
import { json, jsonText } from "./response.ts";
import { HttpRouteClient } from "./route-client.ts";
import type { Tokens } from "./tokens.ts";

const CREDENTIALS = new Set(["authorization", "x-api-key", "cookie"]);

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
        const session = await servingSession(c.req.param("id"), parts);
        return json({ routes: await session.bridges.routes.list() });
      },
    ),
    { ...rawEndpoint(`GET ${base}/:name`, call, callRoute), takesAnyMethod: true, handleAt },
    { ...rawEndpoint(`POST ${base}/:name`, { ...call, body: z.unknown() }, callRoute), handleAt },
  ];
}

async function callRoute(c: Context, parts: Parts): Promise<Response> {
  const found = servingSession(c.req.param("id"), parts);
  const session = found instanceof Promise ? await found : found;
  const call = c.req.method === "POST" ? await withBody(c, parts) : callOf(c, parts);
  const text = await session.bridges.routes.call(call, new HttpRouteClient(c.env.outgoing));
  return text === undefined ? RESPONSE_ALREADY_SENT : jsonText(text);
}

async function handleAt(peer: Peer, c: Context, parts: Parts): Promise<Response | undefined> {
  return parts.relay?.sender.call(c, peer, c.req.method === "POST" ? await withBody(c, parts) : callOf(c, parts));
}

function callOf(c: Context, parts: Parts): RouteCall {
  const { incoming, caller } = c.env;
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
  return call;
}

async function withBody(c: Context, parts: Parts): Promise<RouteCall> {
  const call = callOf(c, parts);
  try {
    call.body = await readText(c, parts.settings.agentRoutes.bodyLimit, "INVALID_BODY");
    if (call.body) parseJson(call.body, "INVALID_BODY");
  } catch (error) {
    call.bodyError = toPiWebError(error).toJSON();
  }
  return call;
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

export function servingSession(id: string | undefined, parts: Parts): Session | Promise<Session> {
  const found = sessionNamed(id, parts);
  if (!parts.settings.agentRoutes.disabled) return found;
  return Promise.resolve(found).then(() => {
    throw new PiWebError("NOT_FOUND", "Agent routes are turned off by PI_WEB_AGENT_ROUTES_DISABLED.");
  });
}
