import type { EventRoute, OfflinePolicy, StoredEvent } from "../../protocol/events.ts";
import type { NewSession } from "../../store/sessions.ts";
import type { DeliveryRow } from "../../store/tables.ts";
import type { Events } from "../events.ts";
import { isSchedule } from "../routes/time.ts";
import { renderTemplate } from "./message.ts";

const DEFAULT_CONCURRENCY = 4;

/** A session that is to get an event. */
export interface Recipient {
  sessionId: string;
  deliverAs: DeliveryRow["deliver_as"];
  routeId?: string;
  prompt?: string;
  /** With `refuse`, the event is not published if the session is stopped. */
  offline?: OfflinePolicy | "refuse";
  /** For a session that does not exist yet: what it is made from, and the queue in which it takes its turn. */
  spawn?: { session: NewSession; queue: string; slots: number };
}

export async function recipientOf(route: EventRoute, event: StoredEvent, events: Events): Promise<Recipient> {
  const { routeId, target, deliverAs, params } = route;
  const template =
    route.promptTemplate ||
    (target.kind === "spawn" ? target.spec.promptTemplate : undefined) ||
    (isSchedule(route) ? (params?.message as string | undefined) : undefined);
  const common = { routeId, deliverAs, prompt: template ? renderTemplate(template, event.payload) : undefined };
  if (target.kind === "spawn") {
    const session = events.spawns.describe(target.spec, { preview: event.summary ?? event.type });
    const slots = target.spec.concurrency ?? DEFAULT_CONCURRENCY;
    return { ...common, sessionId: session.id, spawn: { session, queue: routeId, slots } };
  }
  return {
    ...common,
    sessionId: target.sessionId === "default" ? await events.sessions.findDefaultId() : target.sessionId,
    offline: target.offlinePolicy ?? ((target.wake ?? isSchedule(route)) ? "wake" : "wait"),
  };
}

/** A session gets an event once: a steer wins, then whichever came first. It is woken if any of them says so. */
export function onePerSession(recipients: readonly Recipient[]): Recipient[] {
  return [...Map.groupBy(recipients, ({ sessionId }) => sessionId).values()].flatMap((same) => {
    const chosen = same.find(({ deliverAs }) => deliverAs === "steer") ?? same[0];
    const offline = (["wake", "refuse", "wait"] as const).find((policy) => same.some((one) => one.offline === policy));
    return chosen ? { ...chosen, offline: offline ?? chosen.offline } : [];
  });
}
