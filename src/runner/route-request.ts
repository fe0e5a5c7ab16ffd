import type { AgentRouteRequest } from "../kit/index.ts";
import { PiWebError } from "../protocol/errors.ts";
import type { Params } from "../protocol/frames.ts";
import { toExactJson } from "../protocol/json.ts";
import type { HostLink } from "./host-link.ts";

/** What a handler gets. All but its data is made on demand and is not enumerable, so a request can be sent back as JSON. */
export class RouteRequest implements AgentRouteRequest {
  readonly name: string;
  readonly method: "GET" | "POST";
  query: Record<string, string>;
  declare body: unknown;
  readonly #call: Params<"route">;
  readonly #host: HostLink;
  #controller?: AbortController;

  constructor(call: Params<"route">, host: HostLink) {
    this.name = call.name;
    this.method = call.method;
    this.query = call.query;
    if (call.body !== undefined) this.body = JSON.parse(call.body);
    this.#call = call;
    this.#host = host;
  }

  static abort(request: RouteRequest, reason: string): void {
    request.#controller ??= new AbortController();
    request.#controller.abort(new Error(reason));
  }

  get headers(): AgentRouteRequest["headers"] {
    return this.#call.headers ?? {};
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get prompt(): AgentRouteRequest["prompt"] {
    return async (message, { deliverAs = "followUp" } = {}) =>
      this.#host.ask("route_prompt", { message, behavior: deliverAs, sender: this.#caller("prompt").name });
  }

  get publish(): AgentRouteRequest["publish"] {
    return async (event) =>
      this.#host.ask("publish_event", { sender: this.#caller("publish").name, event: JSON.parse(toExactJson(event)) });
  }

  #caller(act: string): { name?: string } {
    if (this.#call.caller) return this.#call.caller;
    throw new PiWebError(
      "UNAUTHORIZED",
      `This route can ${act} only for a caller with the token. Send "Authorization: Bearer $(pi-web token)".`,
    );
  }
}
