import { relative, sep } from "node:path";
import * as z from "zod";
import type { Events } from "../events/events.ts";
import { assertUnreserved } from "../events/tools.ts";
import { notFound } from "../host/sessions.ts";
import { StreamingBehavior } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import { EventInput, type EventSource, Id, SpawnSpec } from "../protocol/events.ts";
import { Ack } from "../protocol/http.ts";
import { LIMITS } from "../protocol/limits.ts";
import { invalid } from "../protocol/validate.ts";
import type { Services } from "../services/services.ts";
import { ACK, type Context, callerOf, endpoint, serviceCalling } from "./endpoint.ts";

const Broadcast = EventInput.extend({ source: Id.optional(), deliverAs: StreamingBehavior.optional() });

const Spawn = SpawnSpec.omit({ promptTemplate: true, concurrency: true }).extend({
  prompt: z.string().max(LIMITS.eventTextChars).regex(/\S/, "must not be blank"),
  parentSessionId: Id.optional(),
  resumePath: z
    .string()
    .max(4096)
    .optional()
    .describe("A session's transcript: the prompt goes to that session instead"),
  idempotencyKey: Id.optional(),
});

/** To clients that know of several machines, the host is one "runner". */
export const runnerEndpoints = [
  endpoint(
    "GET /api/runners",
    {
      summary: "This host, as the only runner",
      response: z.object({ runners: z.array(z.object({ runnerId: z.string() })) }),
    },
    ({ events: { runnerId } }) => ({ runners: [{ runnerId }] }),
  ),

  endpoint(
    "POST /api/runners/spawn",
    {
      summary: "Start a session on a prompt, and return at once",
      body: Spawn,
      takesServiceKey: true,
      response: Ack.extend({ sessionId: z.string() }),
    },
    async ({
      c,
      events,
      services,
      sessions,
      body: { prompt, parentSessionId, resumePath, idempotencyKey, ...spec },
    }) => {
      const service = serviceCalling(c, services)?.id;
      const fireId = idempotencyKey && `${service ?? ""}:${idempotencyKey}`;
      if (spec.runnerId) checkRunner(spec.runnerId, events);
      const parent = parentSessionId === undefined ? undefined : await sessions.recordOf(parentSessionId);
      if (parentSessionId !== undefined && !parent) throw notFound(parentSessionId);
      const [resumeId = ""] = relative(sessions.host.dataDir.sessionDir(""), resumePath ?? "/").split(sep);
      if (resumePath !== undefined && !(await sessions.recordOf(resumeId)))
        throw invalid("resumePath", "is not the transcript of a session of this host");
      const options = { parent, fireId, sender: service ?? callerOf(c)?.name, resumeId: resumePath && resumeId };
      return { ...ACK, sessionId: await events.links.spawn(prompt, spec, options) };
    },
  ),

  endpoint(
    "POST /api/runners/:runnerId/trigger-broadcast",
    {
      summary: "Publish an event to its routes",
      takesServiceKey: true,
      body: Broadcast,
      response: Ack.extend({
        delivered: z.number(),
        spawned: z.number(),
        triggerId: z.string().describe("The eventId"),
      }),
    },
    async ({ c, events, services, body: { source: name, deliverAs, ...event } }) => {
      checkRunner(c.req.param("runnerId"), events);
      const { eventId, deliveries, spawnedSessions } = await events.publisher.publish({
        ...event,
        source: serviceSource(c, services, event.type) ?? {
          kind: "service",
          id: name ?? "api",
          name: callerOf(c)?.name ?? name,
          auth: "token",
        },
        steer: deliverAs === "steer",
      });
      const spawned = spawnedSessions.length;
      return {
        ...ACK,
        delivered: deliveries.filter(({ status }) => status !== "failed").length - spawned,
        spawned,
        triggerId: eventId,
      };
    },
  ),

  endpoint(
    "POST /api/sessions/:sessionId/trigger",
    {
      summary: "Publish an event to this session alone",
      takesServiceKey: true,
      body: Broadcast,
      response: Ack.extend({ triggerId: z.string().describe("The deliveryId") }),
    },
    async ({ c, events, services, sessions, body: { source: name, deliverAs = "steer", ...event } }) => {
      const { deliveries } = await events.publisher.publish({
        ...event,
        source: serviceSource(c, services, event.type) ?? {
          kind: "api",
          id: name ?? "api",
          name: callerOf(c)?.name ?? name,
          auth: "token",
        },
        routeIds: [],
        direct: { sessionId: await sessions.idOf(c.req.param("sessionId") ?? ""), deliverAs, offline: "refuse" },
      });
      return { ...ACK, triggerId: deliveries[0]?.deliveryId ?? "" };
    },
  ),

  endpoint(
    "DELETE /api/runners/:runnerId/routes",
    {
      summary: "Delete every event route but those of files and webhooks",
      response: Ack.extend({ removed: z.number(), skipped: z.number() }),
    },
    async ({ c, events }) => {
      checkRunner(c.req.param("runnerId"), events);
      await events.routes.refresh();
      const { all } = events.routes;
      const doomed = all.filter(({ origin, routeId }) => origin !== "config" && !routeId.startsWith("rt_wh_"));
      for (const { routeId } of doomed) await events.routes.remove(routeId);
      return { ...ACK, removed: doomed.length, skipped: all.length - doomed.length };
    },
  ),
];

export function checkRunner(id: string | undefined, { runnerId }: Events): void {
  if (id !== runnerId)
    throw new PiWebError("NOT_FOUND", `There is no runner "${id?.slice(0, 100)}". This host is ${runnerId}.`);
}

/** If a service is calling, it is the source, whatever it says, and the event must be its own. */
export function serviceSource(c: Context, services: Services, type: string): EventSource | undefined {
  const { id, declaration } = serviceCalling(c, services) ?? {};
  if (id === undefined) return undefined;
  assertUnreserved(type);
  if (!type.startsWith(`${id}:`) && !declaration?.triggers.some((trigger) => trigger.type === type))
    throw new PiWebError("FORBIDDEN", `The service ${id} may publish only ${id}:… and the types that it declares.`, {
      fields: ["type"],
    });
  return { kind: "service", id, name: declaration?.label, auth: "service" };
}
