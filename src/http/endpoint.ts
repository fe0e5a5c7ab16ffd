import type { HttpBindings } from "@hono/node-server";
import type { Context as HonoContext } from "hono";
import type * as z from "zod";
import type { Events } from "../events/events.ts";
import { NotHere, type Peer } from "../host/peers.ts";
import type { Session } from "../host/session.ts";
import type { Sessions } from "../host/sessions.ts";
import type { ErrorCode } from "../protocol/errors.ts";
import { PiWebError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { validate } from "../protocol/validate.ts";
import type { Service } from "../services/service.ts";
import type { Services } from "../services/services.ts";
import { type Access, carries } from "./access.ts";
import type { Forwarder } from "./forward.ts";
import type { RelayReceiver } from "./relay/receiver.ts";
import type { RelaySender } from "./relay/sender.ts";
import { parseJson, queryOf, readText } from "./request.ts";
import { json } from "./response.ts";
import type { Caller } from "./tokens.ts";

export interface Env {
  Bindings: HttpBindings & {
    caller?: Caller;
    session?: Session;
    body?: Buffer;
    bodyError?: unknown;
    isFromPeer?: boolean;
  };
}

export type Context = HonoContext<Env>;

export interface HttpSettings {
  agentRoutes: { disabled: boolean; bodyLimit: number };
  /** Where a proxy shows the host, such as `/agent`; or empty. */
  basePath: string;
  /** The built browser app. */
  webDir: string;
  uploadLimit: number;
  hiddenProviders: string[];
}

export interface Parts {
  sessions: Sessions;
  events: Events;
  services: Services;
  settings: HttpSettings;
  access: Access;
  /** These three are there where several hosts share the store. */
  forwarder?: Forwarder;
  relay?: { sender: RelaySender; receiver: RelayReceiver };
  isAvailable?(): boolean;
}

/** All that is declared about an endpoint. Its validation and its OpenAPI entry both come from this. */
export interface Spec<Q = z.ZodType, B = z.ZodType, R = z.ZodType> {
  summary: string;
  query?: Q;
  body?: B;
  /** A multipart body, which the handler reads itself. */
  form?: z.ZodType;
  response: R;
  /** Of a success; 200 by default. */
  status?: number;
  /** Of a response that the handler makes itself. */
  contentType?: string;
  bodyLimit?: number;
  /** The code for input that fails its schema, where it is not the usual one. */
  invalid?: ErrorCode;
  /**
   * Who may call without the token. Nobody, by default. `sandbox` is anyone, even a frame with no origin, and `signed`
   * anyone under any host name, for a handler that checks a signature itself.
   */
  open?: "anyone" | "local" | "sandbox" | "signed";
  /** Whether a service's key does in place of the token. */
  takesServiceKey?: boolean;
}

export interface Endpoint extends Spec {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  /** Whether the handler also takes the methods that the path does not declare, to refuse them itself. */
  takesAnyMethod?: boolean;
  handle(c: Context, parts: Parts): Promise<Response>;
  /** Has another host answer, in place of passing the request on. Returns nothing if that did not take it. */
  handleAt?(peer: Peer, c: Context, parts: Parts): Promise<Response | undefined>;
}

type Route = `${Endpoint["method"]} /${string}`;
type Input<Q, B> = Parts & { c: Context; query: z.output<Q>; body: z.output<B> };
type Output<R> = z.input<R> | Response | Promise<z.input<R> | Response>;

/**
 * Declares an endpoint, whose handler gets parsed input and returns the response's data.
 *
 * @example
 * endpoint("POST /api/sessions/delete", { summary, body: SessionId, response: Ack }, ({ body }) => ...)
 */
export function endpoint<Q extends z.ZodType, B extends z.ZodType, R extends z.ZodType>(
  route: Route,
  spec: Spec<Q, B, R>,
  handler: (input: Input<Q, B>) => NoInfer<Output<R>>,
): Endpoint {
  return rawEndpoint(route, spec, async (c, parts) => {
    const query = spec.query && validate(spec.query, queryOf(c), spec.invalid ?? "INVALID_PARAM");
    const text = spec.body && (await readText(c, spec.bodyLimit ?? LIMITS.bodyBytes, "INVALID_JSON"));
    const body =
      spec.body &&
      validate(spec.body, text ? parseJson(text, "INVALID_JSON") : {}, spec.invalid ?? "VALIDATION_FAILED");
    const result = await handler({ ...parts, c, query: query as z.output<Q>, body: body as z.output<B> });
    return result instanceof Response ? result : json(result as object, spec.status);
  });
}

/** An endpoint under `/api/sessions/:id`. The session is looked up before the input is read. */
export function sessionEndpoint<Q extends z.ZodType, B extends z.ZodType, R extends z.ZodType>(
  route: `${Endpoint["method"]} ${string}`,
  spec: Spec<Q, B, R>,
  handler: (input: Input<Q, B> & { session: Session }) => NoInfer<Output<R>>,
): Endpoint {
  const inner = endpoint(route.replace(" ", " /api/sessions/:id") as Route, spec, (input) =>
    handler({ ...input, session: input.c.env.session as Session }),
  );
  return {
    ...inner,
    async handle(c, parts) {
      const session = await sessionNamed(c.req.param("id"), parts);
      c.env.session = session;
      session.requests++;
      try {
        return await inner.handle(c, parts);
      } finally {
        session.requests--;
      }
    },
  };
}

/** An endpoint that reads its own input. */
export function rawEndpoint(route: Route, spec: Spec, handle: Endpoint["handle"]): Endpoint {
  const [method, path] = route.split(" ") as [Endpoint["method"], string];
  return { ...spec, method, path, handle };
}

/** With no id, or with `default`, it is the command's own. */
export function sessionNamed(id: string | undefined, { sessions }: Parts): Session | Promise<Session> {
  if (id === undefined) return sessions.resumeDefault();
  return id === "default" ? sessions.getDefault() : sessions.get(id);
}

/** A peer is told to try another host, which may still have its lease. */
export function assertAvailable({ isAvailable }: Parts, isFromPeer = false): void {
  if (isAvailable?.() === false) throw isFromPeer ? new NotHere() : databaseAway();
}

export function databaseAway(): PiWebError {
  return new PiWebError("STORE_UNAVAILABLE", "The database is not available.");
}

/** Call before making a session, which may be better off on another host. One that was sent here stays. */
export function assertRoom(c: Context, { host }: Sessions): void {
  if (!c.env.isFromPeer || host.isDraining) host.peers.assertRoom();
}

/** Whose token came with the request. */
export function callerOf(c: Context): Caller | undefined {
  return c.env.caller;
}

/** The service whose key came with the request. */
export function serviceCalling(c: Context, { all }: Services): Service | undefined {
  return all.find(({ key }) => carries(c.env.incoming.headers, key));
}

export const ACK = { ok: true } as const;
