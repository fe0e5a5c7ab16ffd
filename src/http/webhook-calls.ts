import { hash } from "node:crypto";
import * as z from "zod";
import { describeDelivery } from "../events/delivery/describe.ts";
import { verify } from "../events/webhooks/signatures.ts";
import { noWebhook } from "../events/webhooks/webhooks.ts";
import { PiWebError } from "../protocol/errors.ts";
import { Delivery, Payload } from "../protocol/events.ts";
import { Ack } from "../protocol/http.ts";
import { LIMITS } from "../protocol/limits.ts";
import { ACK, type Context, endpoint, type Parts, rawEndpoint } from "./endpoint.ts";
import { decodeText, parseJson, readBytes } from "./request.ts";
import { json } from "./response.ts";

const STATUS_LINK_MS = 30 * 86_400_000;

const Fired = Ack.extend({
  eventId: z.string(),
  created: z.boolean().describe("False for a delivery id that came before"),
  sessionIds: z.array(z.string()),
  spawnedSessions: z.array(z.string()),
  statusUrl: z.string().describe("A signed link to the outcome, from the host's root"),
});

const Outcome = z.object({
  eventId: z.string(),
  outcome: z.enum(["pending", "completed", "failed"]),
  deliveries: z.array(
    Delivery.pick({ deliveryId: true, sessionId: true, status: true, outcome: true, error: true, result: true }),
  ),
});

/** What a webhook's callers use. A signature is all that they need, under whatever name they reach the host. */
export const webhookCallEndpoints = [
  rawEndpoint(
    "POST /api/webhooks/:webhookId/fire",
    {
      summary: "Publish a signed call as an event",
      body: Payload,
      response: z.union([Fired, Ack.extend({ filtered: z.literal(true) })]),
      open: "signed",
    },
    fire,
  ),

  endpoint(
    "GET /api/webhooks/:webhookId/events/:eventId",
    {
      summary: "What came of a call",
      query: z.object({ exp: z.string().optional(), sig: z.string().optional() }),
      response: Outcome,
      open: "signed",
    },
    async ({ c, events: { store }, sessions, query }) => {
      const eventId = c.req.param("eventId") ?? "";
      if (!sessions.host.links.isValid(`outcome ${eventId}`, query.exp, query.sig))
        throw new PiWebError(
          "INVALID_SIGNATURE",
          "This link is wrong or has expired. Use the statusUrl that the call returned.",
        );
      if (!(await store.events.get(eventId))) throw new PiWebError("NOT_FOUND", "That event is no longer kept.");
      const deliveries = (await store.deliveries.list("event_id", eventId, 1e9)).map((row) => {
        const { deliveryId, sessionId, status, outcome, error, result } = describeDelivery(row);
        // In a session that it shares, the reply may be to someone else.
        return { deliveryId, sessionId, status, outcome, error, result: row.queue ? result : undefined };
      });
      const isOver = deliveries.every(({ outcome }) => outcome === "completed" || outcome === "failed");
      const outcome = !isOver ? "pending" : deliveries.some((one) => one.outcome === "failed") ? "failed" : "completed";
      return { eventId, outcome, deliveries } as const;
    },
  ),
];

async function fire(c: Context, { events, sessions }: Parts): Promise<Response> {
  await events.declared.known;
  const webhook = await events.webhooks.get(c.req.param("webhookId") ?? "");
  const { id, name, eventType, eventFilter, enabled } = webhook;
  if (!enabled) throw noWebhook(id);
  const secret = events.webhooks.secretOf(webhook);
  if (!secret)
    throw new PiWebError("INVALID_SIGNATURE", "This webhook has no secret yet: its variable is not set on the host.");
  const { headers } = c.env.incoming;
  const bytes = await readBytes(c, LIMITS.webhookBodyBytes, "INVALID_JSON");
  const proof = verify(headers, bytes, secret);

  const text = decodeText(bytes, "INVALID_JSON") ?? "{}";
  // Told by the body, since curl calls JSON a form unless it is told otherwise.
  const value = parseJson(
    (text.startsWith("payload=") && new URLSearchParams(text).get("payload")) || text,
    "INVALID_JSON",
  );
  const body = Payload.safeParse(value).success ? (value as Record<string, unknown>) : { body: value };
  const named = proof.scheme === "github" ? headers["x-github-event"] : body.type;
  const externalType = typeof named === "string" && named ? named.slice(0, 200).toWellFormed() : "webhook";
  const detailed =
    proof.scheme === "github" && typeof body.action === "string"
      ? `${externalType}.${body.action.slice(0, 50)}`
      : externalType;
  const wanted = [eventFilter ?? []].flat();
  const isPing = proof.scheme === "github" && externalType === "ping";
  if (isPing || (wanted.length > 0 && !wanted.includes(externalType) && !wanted.includes(detailed)))
    return json({ ...ACK, filtered: true });

  await events.routes.refresh();
  // Not acknowledged, so that the sender keeps it, and may send it again under the same id.
  if (!events.routes.takes(eventType)) throw new PiWebError("NO_ROUTE", `No enabled route takes ${eventType}.`);
  const { eventId, created, deliveries, spawnedSessions } = await events.publisher.publish({
    type: eventType,
    payload: { ...body, externalType },
    summary: `${name}: ${detailed}`,
    source: { kind: "webhook", id, name, auth: "signature" },
    fireId: proof.id && (proof.id.length > 200 ? hash("sha256", proof.id) : proof.id),
  });
  if (!created && proof.scheme === "plain") throw new PiWebError("NONCE_REUSED", `That nonce was used for ${eventId}.`);
  const link = new URLSearchParams(sessions.host.links.sign(`outcome ${eventId}`, STATUS_LINK_MS));
  const sessionIds = deliveries.map(({ sessionId }) => sessionId);
  return json({
    ...ACK,
    eventId,
    created,
    sessionIds,
    spawnedSessions,
    statusUrl: `/api/webhooks/${id}/events/${eventId}?${link}`,
  });
}
