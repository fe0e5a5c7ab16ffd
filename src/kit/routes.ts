import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Disposition } from "../protocol/agent.ts";
import type { publishEvent } from "./events.ts";

export interface AgentRouteRequest<Query = Record<string, string>, Body = unknown> {
  name: string;
  method: "GET" | "POST";
  /** A repeated key keeps its last value. */
  query: Query;
  /** The parsed JSON of a POST that has a body. */
  body: Body;
  /** With lowercase names, and without `authorization`, `x-api-key` and `cookie`. */
  readonly headers: Record<string, string | undefined>;
  /** Aborted when the route's time is up, or its caller has gone. */
  readonly signal: AbortSignal;
  /** Sends this session a message, and settles once that is stored. Refused if the caller brought no token. */
  readonly prompt: (
    message: string,
    options?: { deliverAs?: "steer" | "followUp" },
  ) => Promise<{ messageId: string; disposition: Disposition }>;
  /** `publishEvent`, but refused if the caller brought no token. */
  readonly publish: typeof publishEvent;
}

/** What it returns is sent as JSON, unless it is a `Response`. What it throws becomes a 502. */
export type AgentRouteHandler = (request: AgentRouteRequest) => unknown;

export interface AgentRouteDecl {
  /** Lowercase letters, digits and hyphens. */
  name: string;
  /** Defaults to `["GET"]`, or with a `body` schema to `["POST"]`. */
  methods?: readonly ("GET" | "POST")[];
  description?: string;
  /** Standard Schemas, such as zod's. Input that fails is refused with 400; a result that fails is a 502. */
  query?: StandardSchemaV1;
  body?: StandardSchemaV1;
  result?: StandardSchemaV1;
  handler: AgentRouteHandler;
}

type Output<S, Otherwise> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Otherwise;
type Returned<S> = Response | (S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : unknown);
type Schema = StandardSchemaV1 | undefined;

/**
 * Returns its argument, having typed the handler by the schemas.
 *
 * @example
 * defineRoute({ name: "double", body: z.object({ n: z.number() }), handler: ({ body }) => body.n * 2 });
 */
export function defineRoute<Q extends Schema = undefined, B extends Schema = undefined, R extends Schema = undefined>(
  route: Pick<AgentRouteDecl, "name" | "methods" | "description"> & {
    query?: Q;
    body?: B;
    result?: R;
    handler(
      request: AgentRouteRequest<Output<Q, Record<string, string>>, Output<B, unknown>>,
    ): Returned<R> | Promise<Returned<R>>;
  },
): AgentRouteDecl {
  return route as unknown as AgentRouteDecl;
}
