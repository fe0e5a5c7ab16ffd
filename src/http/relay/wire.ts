import type { ResponseHead, RouteCall } from "../../host/bridges/routes.ts";
import type { ErrorBody } from "../../protocol/agent.ts";

/**
 * A request for each route call would cost two hosts more than the call does. So those of one tick go to their owner in
 * one POST, as a JSON array, and are answered in JSON lines as each ends. Below this path, by a call's id, GET fetches
 * a body that is streamed, and DELETE says that the caller has gone. Only hosts may call it.
 */
export const RELAY_PATH = "/api/peer/route-calls";

export interface Relayed {
  id: string;
  /** As in the path, which may name none. */
  session?: string;
  call: RouteCall;
}

export type Outcome =
  | { type: "json"; text: string }
  | { type: "response"; head: ResponseHead; base64: string }
  | { type: "stream" }
  | { type: "error"; error: ErrorBody };

export interface Answer {
  id: string;
  stale?: string;
  outcome: Outcome;
}
