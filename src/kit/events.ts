import type { EventInput, Filter, Published, SpawnSpec } from "../protocol/events.ts";
import { needsHost, seamOf } from "./seams.ts";

export const EVENTS_SEAM_KEY = "__piWebPublishEvent__";

export type { Filter, Published };

export interface EventToPublish extends Omit<EventInput, "payload"> {
  payload?: Record<string, unknown>;
  /** A session that gets it whatever the routes say. From a session: itself, its parent or a child. */
  sessionId?: string;
  deliverAs?: "steer" | "followUp";
}

interface SubscriptionBase {
  /** Lowercase letters, digits and hyphens. It identifies the subscription across restarts, and is in a webhook's URL. */
  name: string;
  /** What the agent is told to do. `{{a.b}}` is that field of the event's payload. */
  prompt?: string;
  filters?: readonly Filter[];
  filterMode?: "and" | "or";
  deliverAs?: "steer" | "followUp";
  /** Start a session for each event, instead of using the default one. */
  spawn?: boolean | Pick<SpawnSpec, "concurrency" | "autoClose" | "cwd" | "model" | "effort">;
}

/** Something that the agent works on unattended. It belongs to the agent, however many sessions load it. */
export type Subscription = SubscriptionBase &
  (
    | { on: "time:cron"; cron: string /** Such as `Europe/Paris`; UTC by default. */; timezone?: string }
    | {
        on: "webhook";
        /** The variable that holds the secret. Without it, one is made. */
        secretEnv?: string;
        /** The only events to take: GitHub's names, such as `issues.opened`, or the body's `type`. */
        events?: readonly string[];
      }
    | { on: `${string}:${string}`; params?: Record<string, unknown> }
  );

/**
 * Publishes an event to every route that matches it. It has been stored by the time the promise settles.
 *
 * @example
 * await publishEvent({ type: "orders:refunded", payload: { id: 7 }, fireId: "refund-7" });
 */
export function publishEvent(event: EventToPublish): Promise<Published> {
  return (seamOf<typeof publishEvent>(globalThis, EVENTS_SEAM_KEY) ?? needsHost("Publishing an event"))(event);
}
