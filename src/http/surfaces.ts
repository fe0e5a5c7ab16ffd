import * as z from "zod";
import type { Session } from "../host/session.ts";
import { SURFACE_KEY_PREFIX, SURFACE_TIMEOUT_MS } from "../protocol/constants.ts";
import { PiWebError, toPiWebError } from "../protocol/errors.ts";
import { Ack } from "../protocol/http.ts";
import { SurfaceCall, SurfaceInfo, SurfaceResult, UiRpcRequest, UiRpcResponse } from "../protocol/surfaces.ts";
import { ACK, sessionEndpoint } from "./endpoint.ts";
import { json } from "./response.ts";

const UNKNOWN = ["surface_not_registered", "unknown_action"];
const ClearCommand = z.object({ name: z.literal("clear") });

export const surfaceEndpoints = [
  sessionEndpoint(
    "GET /surfaces",
    {
      summary: "The agent's surfaces, with their actions and state",
      response: z.object({ surfaces: z.array(SurfaceInfo.extend({ state: z.unknown().optional() })) }),
    },
    async ({ session }) => {
      const surfaces = await session.call("list_surfaces", {});
      const entries = await session.bridges.state.entries();
      const stateOf = (domain: string) => JSON.parse(entries.get(SURFACE_KEY_PREFIX + domain)?.json ?? "null");
      return { surfaces: surfaces.map((surface) => ({ ...surface, state: stateOf(surface.domain) })) };
    },
  ),

  sessionEndpoint(
    "POST /surfaces/:domain/:action",
    { summary: "Run a surface command with the body as its arguments", body: z.unknown(), response: SurfaceResult },
    async ({ c, session, body }) => {
      const { domain = "", action = "" } = c.req.param() as Record<string, string>;
      const result = await run(session, { domain, action, args: body });
      return result.ok ? result : json(result, UNKNOWN.includes(result.error.code) ? 404 : 422);
    },
  ),

  sessionEndpoint(
    "POST /ui-rpc",
    {
      summary: "Run a surface command, and get its result on the stream",
      body: UiRpcRequest,
      response: z.union([Ack, UiRpcResponse]),
    },
    async ({ session, body: { correlationId, point, action, payload } }) => {
      const isCommand = point === "command" && action === "execute";
      if (isCommand && ClearCommand.safeParse(payload).success) {
        const { cancelled } = await session.call("new_session", {}, SURFACE_TIMEOUT_MS);
        const result = { command: "clear", effect: "clear-transcript", message: "The conversation was cleared." };
        return { correlationId, ok: !cancelled, result: cancelled ? undefined : result };
      }
      const call = isCommand ? SurfaceCall.safeParse(payload).data : undefined;
      if (!call) {
        const message = 'ui-rpc takes point "command", action "execute" and a payload of { domain, action, args }.';
        throw new PiWebError("VALIDATION_FAILED", message, { fields: [isCommand ? "payload" : "point"] });
      }
      // A session that cannot run says so here, rather than on a stream that may be closed.
      await session.lifecycle.use(() => {});
      void run(session, call)
        .then(
          (result) => ({ ok: result.ok, result }),
          (error) => ({ ok: false, error: toPiWebError(error).toJSON() }),
        )
        .then((outcome) => session.stream.control({ control: "ui-rpc", response: { correlationId, ...outcome } }));
      return ACK;
    },
  ),
];

function run(session: Session, call: SurfaceCall): Promise<SurfaceResult> {
  return session.call("surface", call, SURFACE_TIMEOUT_MS);
}
