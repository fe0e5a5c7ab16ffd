import * as z from "zod";
import { describeDelivery } from "../events/delivery/describe.ts";
import type { Events } from "../events/events.ts";
import { firstIdAt } from "../events/ids.ts";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import { PiWebError } from "../protocol/errors.ts";
import {
  Answer,
  AttentionItem,
  Delivery,
  EventQuery,
  Publish,
  Published,
  StoredEvent,
  TriggerDef,
} from "../protocol/events.ts";
import { Ack } from "../protocol/http.ts";
import type { DeliveryRow } from "../store/tables.ts";
import { ACK, type Context, callerOf, endpoint, sessionEndpoint } from "./endpoint.ts";
import { jsonText } from "./response.ts";
import { checkRunner, serviceSource } from "./runners.ts";

const MAX_PAGE = 500;

export const deliveryList = {
  query: z.object({ limit: z.coerce.number().int().min(1).max(10_000).default(MAX_PAGE) }),
  response: z.object({ deliveries: z.array(Delivery) }),
};

export const eventEndpoints = [
  endpoint(
    "POST /api/events",
    {
      summary: "Publish an event, once it and its deliveries are stored",
      body: Publish,
      takesServiceKey: true,
      response: Ack.extend(Published.shape),
    },
    async ({ c, events, services, sessions, body: { target, source = {}, ...event } }) => {
      const { kind = "api", id = "api" } = source;
      const name = callerOf(c)?.name ?? source.name;
      if (kind === "session" && !(await sessions.recordOf(id)))
        throw new PiWebError("FORBIDDEN", "source.id is not a session of this host.", { fields: ["source.id"] });
      const published = await events.publisher.publish({
        ...event,
        source: serviceSource(c, services, event.type) ?? { kind, id, name, auth: "token" },
        direct: target && {
          sessionId: await sessions.idOf(target.sessionId),
          deliverAs: target.deliverAs ?? "steer",
          offline: target.wake ? "wake" : "refuse",
        },
      });
      return { ...ACK, ...published };
    },
  ),

  endpoint(
    "GET /api/events",
    { summary: "List events, newest first", query: EventQuery, response: z.object({ events: z.array(StoredEvent) }) },
    async ({ events, query: { type, before, limit, runnerId } }) => {
      if (runnerId) checkRunner(runnerId, events);
      const beforeId = !before || before.startsWith("evt_") ? before : firstIdAt("evt", Date.parse(before));
      const stored = await events.store.events.list({ type, beforeId, limit: Math.min(limit, MAX_PAGE) });
      return jsonText(`{"events":[${stored.join(",")}],"protocolVersion":"${PROTOCOL_VERSION}"}`);
    },
  ),

  endpoint(
    "GET /api/events/:eventId/deliveries",
    { summary: "An event's deliveries, newest first", ...deliveryList },
    async ({ c, events, query }) => {
      const eventId = c.req.param("eventId") ?? "";
      if (!(await events.store.events.get(eventId)))
        throw new PiWebError("NOT_FOUND", `There is no event "${eventId.slice(0, 100)}".`);
      return listDeliveries(events, "event_id", eventId, query.limit);
    },
  ),

  sessionEndpoint(
    "GET /deliveries",
    { summary: "The session's deliveries, newest first", ...deliveryList },
    ({ events, session, query }) => listDeliveries(events, "session_id", session.id, query.limit),
  ),

  sessionEndpoint(
    "GET /available-triggers",
    { summary: "The declared types of event", response: z.object({ triggerDefs: z.array(TriggerDef) }) },
    async ({ events, session }) => ({ triggerDefs: await events.definitions(session) }),
  ),

  endpoint(
    "GET /api/deliveries/:deliveryId",
    { summary: "One delivery", response: z.object({ delivery: Delivery }) },
    async ({ c, events }) => ({ delivery: describeDelivery(await deliveryOf(c, events)) }),
  ),

  endpoint(
    "POST /api/deliveries/:deliveryId/response",
    {
      summary: "Answer a delivery that asks for a response",
      body: Answer,
      response: Ack.extend({ deliveryId: z.string(), relayed: z.boolean() }),
    },
    async ({ c, events, body }) => {
      const row = await deliveryOf(c, events);
      return { ...ACK, deliveryId: row.id, relayed: await events.answers.respond(row, body) };
    },
  ),

  endpoint(
    "POST /api/deliveries/:deliveryId/retry",
    { summary: "Try a failed delivery again", response: Ack },
    async ({ c, events }) => {
      await events.attention.retry(await deliveryOf(c, events));
      return ACK;
    },
  ),

  endpoint(
    "POST /api/deliveries/:deliveryId/dismiss",
    { summary: "Take a delivery off the needs-you list", response: Ack },
    async ({ c, events }) => {
      await events.attention.dismiss(await deliveryOf(c, events));
      return ACK;
    },
  ),

  endpoint(
    "GET /api/needs-you",
    {
      summary: "Open dialogs, escalations and failed deliveries of all sessions, oldest first",
      query: z.object({ limit: z.coerce.number().int().min(0).max(MAX_PAGE).default(200) }),
      response: z.object({ items: z.array(AttentionItem), count: z.number().describe("Of all of them") }),
    },
    ({ events, query }) => events.attention.list(query.limit),
  ),
];

export async function listDeliveries({ store }: Events, ...query: Parameters<Events["store"]["deliveries"]["list"]>) {
  return { deliveries: (await store.deliveries.list(...query)).map(describeDelivery) };
}

async function deliveryOf(c: Context, { store }: Events): Promise<DeliveryRow> {
  const id = c.req.param("deliveryId") ?? "";
  const row = await store.deliveries.get(id);
  if (!row) throw new PiWebError("NOT_FOUND", `There is no delivery "${id.slice(0, 100)}".`);
  return row;
}
