import { type FileHandle, open, rm } from "node:fs/promises";
import type { AgentRouteInfo, ErrorBody } from "../../protocol/agent.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { Params, Result } from "../../protocol/frames.ts";
import type { Runner } from "../process/runner.ts";
import type { Session } from "../session.ts";
import type { Bridge, RequestHandlers } from "./bridge.ts";

export interface RouteCall extends Omit<Params<"route">, "method" | "callId"> {
  method: string;
  /** Why the body was refused, which is only said of a route and method that exist. */
  bodyError?: ErrorBody;
}

export type ResponseHead = Exclude<Result<"route">, string>;

/** Whoever is given a file closes it. */
export type LongBody = FileHandle | AsyncIterable<Buffer>;

/** Whoever waits for a route's answer. */
export interface RouteClient {
  /** Code older than that on disk takes the call. */
  onStale(why: string): void;
  /** Takes what to do if it leaves before its answer has ended. */
  onLeave(cancel: () => void): void;
  /** Sends a handler's own `Response`, and settles once that has ended, one way or the other. */
  stream(head: ResponseHead, body: Buffer | LongBody, bytes?: number): Promise<void>;
}

/** Calls the routes that the agent declares, as the code that will answer declares them. */
export class RoutesBridge implements Bridge {
  readonly requests: RequestHandlers = { route_prompt: (message) => this.session.bridges.inbox.post(message) };
  #lastId = 0;

  constructor(private readonly session: Session) {}

  list(): Promise<AgentRouteInfo[]> {
    return this.session.lifecycle.use(() => this.session.agent.routes);
  }

  /** Returns the handler's result as JSON text, or nothing if `client` has been given its `Response`. */
  call(call: RouteCall, client: RouteClient): Promise<string | undefined> {
    const { name, query, body, headers, caller } = call;
    const { lifecycle, host } = this.session;
    const ms = host.settings.routeTimeoutMs;
    return lifecycle.use(async (runner) => {
      const stale = lifecycle.reload.status;
      if (stale) client.onStale(stale.phase);
      const method = this.#methodOf(call);
      const callId = ++this.#lastId;
      const cancel = (reason: string) => runner.send({ type: "route_cancel", callId, reason });
      const error = () => {
        cancel(`The route's ${ms} ms are up.`);
        return new PiWebError("ROUTE_TIMEOUT", `The route "${name}" did not answer within ${ms} ms.`);
      };
      const start = performance.now();
      const answered = runner.call("route", { name, method, query, body, headers, caller, callId }, { ms, error });
      client.onLeave(() => cancel("The caller has gone."));
      let result: Result<"route">;
      try {
        result = await answered;
      } finally {
        host.metrics.routeSeconds.observe(name, (performance.now() - start) / 1000);
      }
      if (typeof result === "string") return result;
      if (result.body !== undefined) return void client.stream(result, Buffer.from(result.body, "base64"));
      if (result.file) return void (await sendFile(client, result, result.file));
      const sent = client.stream(result, bodyOf(runner, callId));
      // A reload waits for a download. It cuts off a stream of events, which has no end, and whose client comes back.
      if (!result.headers.some(([key, value]) => key === "content-type" && value.startsWith("text/event-stream")))
        await sent;
      return undefined;
    });
  }

  #methodOf({ name, method: wanted, bodyError }: RouteCall): Params<"route">["method"] {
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
    if (bodyError) throw PiWebError.from(bodyError);
    return method;
  }
}

/** Settles once the file is open, after which its runner is not needed. */
async function sendFile(client: RouteClient, head: ResponseHead, path: string): Promise<void> {
  const file = await open(path);
  const [{ size }] = await Promise.all([file.stat(), rm(path)]);
  void client.stream(head, file, size);
}

/** Each piece is asked for when the last has been taken, so a slow reader slows the handler's stream. */
async function* bodyOf(runner: Runner, callId: number): AsyncIterable<Buffer> {
  for (;;) {
    const piece = await runner.call("route_read", { callId });
    if (piece === null) return;
    yield Buffer.from(piece, "base64");
  }
}
