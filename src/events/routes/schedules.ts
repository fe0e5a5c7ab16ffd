import { randomUUID } from "node:crypto";
import { Alarm } from "../../host/alarm.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import type { Published } from "../../protocol/events.ts";
import type { PublishRequest } from "../delivery/publisher.ts";
import type { Events } from "../events.ts";
import { type Held, sessionIdOf } from "./routes.ts";
import { isSchedule, nextTime, parseDuration, timingOf } from "./time.ts";

const FIRED_AT_ONCE = 200;
/** Later than this the machine was asleep, which is as good as the host being down. */
const STILL_ON_TIME_MS = 60_000;

/** Fires the routes of the time types. Each instant has its own `fireId`, so a crash repeats none. */
export class Schedules {
  readonly alarm = new Alarm(
    () => this.#fireDue(),
    (error) => this.events.warn(`A schedule could not fire yet: ${messageOf(error)}`),
  );

  constructor(private readonly events: Events) {}

  /** Fires it once more, and leaves its next time as it is. */
  async runNow(routeId: string): Promise<Published> {
    const held = this.events.routes.get(routeId);
    if (!isSchedule(held.route) || held.route.disabled)
      throw new PiWebError(
        "INVALID_REQUEST",
        "Only a schedule that is enabled can be run. Publish a test event instead.",
      );
    return this.#publish(held, { manual: true });
  }

  async #fireDue(): Promise<number | undefined> {
    await this.events.declared.known;
    if (!this.events.sessions.host.peers.isLeader) return undefined;
    const upcoming = await this.events.store.eventRoutes.upcoming(FIRED_AT_ONCE);
    await this.events.routes.refresh();
    const now = Date.now();
    const due = upcoming.flatMap(({ id, next_at }) => (Number(next_at) <= now && this.events.routes.find(id)) || []);
    // One that fails holds up none of the others.
    const errors: unknown[] = [];
    for (const { route } of due)
      await this.#fire(this.events.routes.find(route.routeId)).catch((error) => errors.push(error));
    if (errors.length > 0) throw errors[0];
    return due.length > 0 ? now : (upcoming[0]?.next_at ?? undefined);
  }

  async #fire(held: Held | undefined): Promise<void> {
    if (!held) return;
    const { route, armedAt } = held;
    const { routeId, eventType, nextRunAt = "" } = route;
    const instant = Date.parse(nextRunAt);
    if (instant > Date.now() || route.disabled) return;
    const isMissed = eventType === "time:at" && (instant < armedAt || Date.now() - instant > STILL_ON_TIME_MS);
    const { created } = await this.#publish(
      held,
      { scheduledAt: nextRunAt },
      {
        fireId: `${routeId}@${nextRunAt}`,
        failure: isMissed ? `It was due at ${nextRunAt}, when the host was down or the schedule disabled.` : undefined,
      },
    );
    // From now, so that all the ticks that were missed make one. After a repeat that one is still to come.
    const next = eventType === "time:cron" ? nextTime(route, created ? Date.now() : instant) : undefined;
    await this.events.routes.advance(route, next);
  }

  async #publish(held: Held, details: object, request: Partial<PublishRequest> = {}): Promise<Published> {
    const { route, iteration } = held;
    const { label, message, duration } = route.params ?? {};
    await this.#reown(held);
    const payload = {
      ...timingOf(route),
      ...(route.eventType === "time:timer_fired" && { durationMs: parseDuration(String(duration).trim()) }),
      ...(route.eventType === "time:cron" && { iteration: iteration + 1 }),
      ...details,
      firedAt: new Date().toISOString(),
      label,
      message,
    };
    return this.events.publisher.publish({
      type: route.eventType,
      payload,
      summary: String(label ?? route.name ?? message ?? "").slice(0, 200) || undefined,
      source: { kind: "scheduler", id: route.routeId, auth: "host" },
      routeIds: [route.routeId],
      neverRefuse: true,
      ...request,
    });
  }

  /** A recurring schedule outlives its session. */
  async #reown({ route, home }: Held): Promise<void> {
    const { sessions, store, routes } = this.events;
    if (!home || (await sessions.recordOf(sessionIdOf(route)))) return;
    const sessionId = randomUUID();
    await store.sessions.create({ ...home, id: sessionId });
    await routes.put(route.routeId, (now = route) => ({ ...now, target: { kind: "session", sessionId } }));
  }
}
