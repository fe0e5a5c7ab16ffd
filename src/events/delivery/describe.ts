import { ACTIONS, type Delivery, type ResponseContract } from "../../protocol/events.ts";
import type { NewDelivery } from "../../store/deliveries.ts";
import type { DeliveryRow } from "../../store/tables.ts";

export function contractOf({ contract }: DeliveryRow): ResponseContract | undefined {
  return contract === null ? undefined : JSON.parse(contract);
}

export function actionsOf(row: DeliveryRow): string[] {
  return contractOf(row)?.actions ?? [...ACTIONS];
}

/** One word for both its progress and the state of its question. */
export function statusOf({ stage, answer }: NewDelivery): Delivery["status"] {
  if (answer === "responded") return answer;
  if (stage === "failed") return stage;
  if (answer === "escalated" || answer === "expired") return answer;
  return stage === "queued" || stage === "pending" ? "pending" : stage === "handled" ? stage : "delivered";
}

export function describeDelivery(row: DeliveryRow): Delivery {
  const { stage } = row;
  return {
    deliveryId: row.id,
    eventId: row.event_id,
    eventType: row.event_type,
    sessionId: row.session_id,
    routeId: row.route_id ?? undefined,
    deliverAs: row.deliver_as,
    status: statusOf(row),
    outcome: stage === "queued" || stage === "pending" ? undefined : stage === "handled" ? "completed" : stage,
    queued: stage === "queued" || undefined,
    error: row.error ?? undefined,
    retryAt: toIso(row.retry_at),
    result: row.result ?? undefined,
    respondable: row.answer !== null && row.answer !== "responded",
    actions: row.answer === null ? undefined : actionsOf(row),
    response: row.response === null ? undefined : JSON.parse(row.response),
    responseRelayPending: row.relay_at !== null || undefined,
    createdAt: new Date(row.created_at).toISOString(),
    deliveredAt: toIso(row.delivered_at),
    respondedAt: toIso(row.responded_at),
    expiresAt: toIso(row.expires_at),
  };
}

export function toIso(time: number | null | undefined): string | undefined {
  return typeof time === "number" ? new Date(time).toISOString() : undefined;
}
