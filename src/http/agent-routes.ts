import * as z from "zod";
import type { RouteCall } from "../host/bridges/routes.ts";
import type { Session } from "../host/session.ts";
import { AgentRouteInfo } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import { type Context, type Endpoint, type Parts, rawEndpoint, sessionOf } from "./endpoint.ts";
import { parseJson, queryOf, readText } from "./request.ts";
import { json, jsonText } from "./response.ts";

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
  const session = await servingSession(c, parts);
  const call: RouteCall = { name: c.req.param("name") ?? "", method: c.env.incoming.method ?? "", query: queryOf(c) };
  if (call.method === "POST") {
    try {
      call.body = await readText(c, parts.settings.agentRoutes.bodyLimit, "INVALID_BODY");
      if (call.body) parseJson(call.body, "INVALID_BODY");
    } catch (error) {
      call.bodyError = error;
    }
  }
  return jsonText(
    await session.bridges.routes.call(call, (stale) => c.env.outgoing.setHeader("X-Pi-Web-Stale", `reload-${stale}`)),
  );
}

async function servingSession(c: Context, parts: Parts): Promise<Session> {
  const session = await sessionOf(c, parts);
  if (!parts.settings.agentRoutes.disabled) return session;
  throw new PiWebError("NOT_FOUND", "Agent routes are turned off by PI_WEB_AGENT_ROUTES_DISABLED.");
}
