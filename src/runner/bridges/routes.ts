import type { AgentRouteDecl, AgentRouteRequest } from "../../kit/index.ts";
import type { AgentRouteInfo } from "../../protocol/agent.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { formatBytes, LIMITS } from "../../protocol/limits.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Runs route handlers. Bodies and results cross the pipe as JSON text, which the host passes on as it is. */
export function routesBridge(context: BridgeContext): Bridge {
  return {
    commands: {
      async route({ name, method, query, body }) {
        const route = context.agent.definition.routes?.find((candidate) => candidate.name === name);
        if (!route) throw new PiWebError("ROUTE_NOT_FOUND", `The agent has no route named "${name}".`);
        const request: AgentRouteRequest = { name, method, query };
        if (body !== undefined) request.body = JSON.parse(body);
        try {
          return serialize(await route.handler(request));
        } catch (error) {
          context.log.error(`Route ${name} failed: ${(error as Error | undefined)?.stack ?? messageOf(error)}`);
          throw new PiWebError("ROUTE_HANDLER_ERROR", messageOf(error));
        }
      },
    },
  };
}

export function describeRoute({ name, methods = ["GET"], description }: AgentRouteDecl): AgentRouteInfo {
  return { name, methods: [...new Set(methods)], description };
}

function serialize(result: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(result ?? null);
  } catch (error) {
    throw new Error(`The result is not JSON: ${messageOf(error)}`);
  }
  // JSON.stringify writes these as an empty object, or as nothing, without complaint.
  if (json === undefined || (json === "{}" && Symbol.toStringTag in Object(result))) {
    throw new Error(`The result is not JSON: it is a ${Object(result).constructor?.name}`);
  }
  if (json.length * 3 > LIMITS.routeReplyBytes && Buffer.byteLength(json) > LIMITS.routeReplyBytes) {
    throw new Error(`The result is larger than ${formatBytes(LIMITS.routeReplyBytes)}`);
  }
  return json;
}
