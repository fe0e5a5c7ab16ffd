import { PiObject } from "../protocol/agent.ts";
import { Ack } from "../protocol/http.ts";
import { ACK, callerOf, type Endpoint, endpoint } from "./endpoint.ts";
import { describeApi } from "./openapi.ts";
import { json, jsonText } from "./response.ts";

export function metaEndpoints(all: readonly Endpoint[]): Endpoint[] {
  return [
    endpoint(
      "POST /api/sign-in",
      { summary: "Trade the token for a browser's cookie", response: Ack },
      ({ c, access }) => json(ACK, 200, access.signIn(callerOf(c), c.env.incoming.headers)),
    ),
    endpoint(
      "GET /api/openapi.json",
      { summary: "This document", response: PiObject, contentType: "application/json" },
      async ({ sessions, settings }) => {
        const session = await sessions.getDefault();
        const routes = settings.agentRoutes.disabled
          ? []
          : await session.bridges.routes.list().catch(() => session.agent.routes);
        return jsonText(JSON.stringify(describeApi(all, routes, settings.basePath)));
      },
    ),
  ];
}
