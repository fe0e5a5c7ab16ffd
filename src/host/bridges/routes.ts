import type { AgentRouteInfo } from "../../protocol/agent.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/frames.ts";
import type { Session } from "../session.ts";
import type { Bridge } from "./bridge.ts";

export interface RouteCall extends Omit<Params<"route">, "method"> {
  method: string;
  /** Why the body was refused, which is only said of a route and method that exist. */
  bodyError?: unknown;
}

/** Calls the routes that the agent declares, as the code that will answer declares them. */
export class RoutesBridge implements Bridge {
  readonly frames = {};

  constructor(private readonly session: Session) {}

  list(): Promise<AgentRouteInfo[]> {
    return this.session.lifecycle.use(() => this.session.agent.routes);
  }

  /** Returns the handler's result as JSON text. `onStale` hears if code older than that on disk takes the call. */
  call(call: RouteCall, onStale: (why: string) => void): Promise<string> {
    const { name, method: wanted, query, body, bodyError } = call;
    const { lifecycle, host } = this.session;
    const ms = host.settings.routeTimeoutMs;
    const error = () => new PiWebError("ROUTE_TIMEOUT", `The route "${name}" did not answer within ${ms} ms.`);
    return lifecycle.use((runner) => {
      const stale = lifecycle.reload.status;
      if (stale) onStale(stale.phase);
      const { routes } = this.session.agent;
      const route = routes.find((candidate) => candidate.name === name);
      if (!route) {
        const known = routes.length > 0 ? `It has: ${routes.map((one) => one.name).join(", ")}.` : "It declares none.";
        throw new PiWebError("ROUTE_NOT_FOUND", `The agent has no route "${name.slice(0, 100)}". ${known}`);
      }
      const method = route.methods.find((candidate) => candidate === wanted);
      if (!method) {
        const allow = route.methods;
        throw new PiWebError("METHOD_NOT_ALLOWED", `The route "${name}" takes ${allow.join(" and ")} only.`, { allow });
      }
      if (bodyError) throw bodyError;
      return runner.call("route", { name, method, query, body }, { ms, error });
    });
  }
}
