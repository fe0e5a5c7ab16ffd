import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AgentRouteDecl } from "../../kit/index.ts";
import { BusyMap } from "../../protocol/busy-map.ts";
import { type ErrorCode, messageOf, PiWebError } from "../../protocol/errors.ts";
import type { Result } from "../../protocol/frames.ts";
import { formatBytes, LIMITS } from "../../protocol/limits.ts";
import { ResponseBody } from "../response-body.ts";
import { RouteRequest } from "../route-request.ts";
import { conform } from "../route-schemas.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** A longer result goes through a file, which the host can pass on without stopping to parse it. */
const INLINE_CHARS = 256 * 1024;
/** What `prompt` and `publish` throw that is no fault of the handler's, and that its caller can act on. */
const PASSED_ON: ErrorCode[] = ["UNAUTHORIZED", "SHUTTING_DOWN", "TOO_MANY_REQUESTS", "STORE_UNAVAILABLE"];

interface Call {
  request: RouteRequest;
  /** Once the handler has returned a `Response`. */
  body?: ResponseBody;
}

/** Runs route handlers. JSON crosses the pipe as text, which the host passes on as it is; it pulls any other body. */
export function routesBridge(context: BridgeContext): Bridge {
  const calls = new BusyMap<number, Call>();

  function failed(name: string, error: unknown): never {
    if (error instanceof PiWebError && PASSED_ON.includes(error.code)) throw error;
    context.log.error(`Route ${name} failed: ${(error as Error | undefined)?.stack ?? messageOf(error)}`);
    throw new PiWebError("ROUTE_HANDLER_ERROR", messageOf(error));
  }

  async function answer(route: AgentRouteDecl, call: Call): Promise<Result<"route">> {
    const { request } = call;
    if (route.query) request.query = (await conform(route.query, request.query, "query")) as RouteRequest["query"];
    if (route.body && request.method === "POST") request.body = await conform(route.body, request.body, "body");
    try {
      const result = await route.handler(request);
      if (Object(result)[Symbol.toStringTag] !== "Response") {
        const json = serialize(route.result ? await conform(route.result, result, "result") : result);
        return (
          (json.length > INLINE_CHARS &&
            !request.signal.aborted &&
            toFile(json, context.request.hosted?.incomingDir)) ||
          json
        );
      }
      const { status, headers, body: stream, type } = result as Response;
      if (type === "error") throw new Error("It returned Response.error()");
      // `fetch` has already undone the encoding of what it got.
      const head = {
        status,
        headers: [...headers].filter(([name]) => name !== "content-encoding" || type === "default"),
      };
      const body = stream && new ResponseBody(stream);
      // `Headers` takes control characters, which HTTP does not.
      const [unfit] = head.headers.find(([, value]) => /[^\t\x20-\x7e\x80-\xff]/.test(value)) ?? [];
      if (unfit) {
        body?.cancel();
        throw new Error(`Its Response has a control character in the header ${unfit}`);
      }
      const whole = body ? await body.whole() : "";
      if (whole !== undefined) return { status, headers: head.headers, body: whole.toString("base64") };
      call.body = body ?? undefined;
      return head;
    } catch (error) {
      return failed(route.name, error);
    }
  }

  return {
    isPinned: () => calls.entries().some(([, { body }]) => body),
    commands: {
      async route(params) {
        const { name, callId = 0 } = params;
        const route = context.agent.definition.routes?.find((candidate) => candidate.name === name);
        if (!route) throw new PiWebError("ROUTE_NOT_FOUND", `The agent has no route named "${name}".`);
        const call: Call = { request: new RouteRequest(params, context.host) };
        calls.set(callId, call);
        try {
          return await answer(route, call);
        } finally {
          if (!call.body) calls.take(callId);
          else if (!calls.get(callId)) call.body.cancel();
        }
      },
      async route_read({ callId }) {
        const call = calls.get(callId);
        let piece: Buffer | undefined;
        try {
          piece = await call?.body?.next().catch((error) => failed(call.request.name, error));
          return piece?.toString("base64") ?? null;
        } finally {
          if (!piece) calls.take(callId);
        }
      },
      route_cancel({ callId, reason }) {
        const call = calls.take(callId);
        if (call) RouteRequest.abort(call.request, reason);
        call?.body?.cancel(reason);
      },
    },
  };
}

/** Nothing, if there is no host, or no room on its disk. */
function toFile(json: string, dir: string | undefined): Result<"route"> | undefined {
  if (!dir) return undefined;
  const file = join(dir, randomUUID());
  try {
    mkdirSync(dir, { recursive: true });
    writeFileSync(file, json);
    return { status: 200, headers: [["content-type", "application/json"]], file };
  } catch {
    rmSync(file, { force: true });
    return undefined;
  }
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
