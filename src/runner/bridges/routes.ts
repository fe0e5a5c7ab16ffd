import type { AgentRouteDecl } from "../../kit/index.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import type { Result } from "../../protocol/frames.ts";
import { formatBytes, LIMITS } from "../../protocol/limits.ts";
import { RouteRequest } from "../route-request.ts";
import { conform } from "../route-schemas.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

const SLICE_BYTES = 256 * 1024;

interface Call {
  request: RouteRequest;
  /** Once the handler has returned a `Response`. */
  reader?: ReadableStreamDefaultReader<Uint8Array | string>;
  unsent?: Buffer;
}

/** Runs route handlers. JSON crosses the pipe as text, which the host passes on as it is; it pulls any other body. */
export function routesBridge(context: BridgeContext): Bridge {
  const calls = new Map<number, Call>();

  function failed(name: string, error: unknown): never {
    if (error instanceof PiWebError && error.code === "UNAUTHORIZED") throw error;
    context.log.error(`Route ${name} failed: ${(error as Error | undefined)?.stack ?? messageOf(error)}`);
    throw new PiWebError("ROUTE_HANDLER_ERROR", messageOf(error));
  }

  async function answer(route: AgentRouteDecl, call: Call): Promise<Result<"route">> {
    const { request } = call;
    if (route.query) request.query = (await conform(route.query, request.query, "query")) as RouteRequest["query"];
    if (route.body && request.method === "POST") request.body = await conform(route.body, request.body, "body");
    try {
      const result = await route.handler(request);
      if (Object(result)[Symbol.toStringTag] !== "Response")
        return serialize(route.result ? await conform(route.result, result, "result") : result);
      const { status, headers, body, type } = result as Response;
      if (type === "error") throw new Error("It returned Response.error()");
      call.reader = (body ?? new Blob([]).stream()).getReader();
      // `fetch` has already undone the encoding of what it got.
      return { status, headers: [...headers].filter(([name]) => name !== "content-encoding" || type === "default") };
    } catch (error) {
      return failed(route.name, error);
    }
  }

  return {
    isPinned: () => calls.size > 0 && calls.values().some(({ reader }) => reader),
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
          if (!call.reader) calls.delete(callId);
          else if (!calls.has(callId)) call.reader.cancel().catch(() => {});
        }
      },
      async route_read({ callId }) {
        const call = calls.get(callId);
        while (call?.reader && !call.unsent?.length) {
          const { done, value } = await call.reader.read().catch((error) => failed(call.request.name, error));
          if (done) break;
          call.unsent = Buffer.from(value);
        }
        if (!call?.unsent?.length) {
          calls.delete(callId);
          return null;
        }
        const slice = call.unsent.subarray(0, SLICE_BYTES);
        call.unsent = call.unsent.subarray(SLICE_BYTES);
        return slice.toString("base64");
      },
      route_cancel({ callId, reason }) {
        const call = calls.get(callId);
        calls.delete(callId);
        if (call) RouteRequest.abort(call.request, reason);
        call?.reader?.cancel(reason).catch(() => {});
      },
    },
  };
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
