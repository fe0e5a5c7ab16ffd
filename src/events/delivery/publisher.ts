import { setImmediate } from "node:timers/promises";
import { notFound } from "../../host/sessions.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { EventInput, EventSource, Published, StoredEvent } from "../../protocol/events.ts";
import type { NewDelivery } from "../../store/deliveries.ts";
import type { InCommit, Publication } from "../../store/events.ts";
import type { Events } from "../events.ts";
import { newId } from "../ids.ts";
import { Backlog } from "./backlog.ts";
import { statusOf } from "./describe.ts";
import { onePerSession, type Recipient, recipientOf } from "./recipients.ts";

export interface PublishRequest extends EventInput {
  source: EventSource;
  routeIds?: readonly string[];
  fullOutput?: string;
  /** Gets it whatever the routes say. */
  direct?: Recipient;
  /** Makes every delivery a steer. */
  steer?: boolean;
  depth?: number;
  /** For a publisher that cannot try again: a recipient with no room gets a failed delivery instead. */
  neverRefuse?: boolean;
  /** Stores the deliveries as failed, for this reason. */
  failure?: string;
}

interface Planned extends Publication {
  mayRefuse: boolean;
  /** Why it was not stored. */
  refusal?: string | null;
}

/** Turns an event into deliveries, and stores both before anyone hears of them. */
export class Publisher {
  /**
   * What is published in one tick, or during the commit before, shares a commit. One runs at a time, or a host that
   * is paused would hand a lock from one of its connections to the next, and hold up the other hosts for each.
   */
  #batch?: { all: Planned[]; added: Promise<Set<string>> };
  #committed: Promise<unknown> = Promise.resolve();
  readonly #backlog = new Backlog();

  constructor(private readonly events: Events) {}

  async publish(request: PublishRequest): Promise<Published> {
    const { type, payload, summary, fireId, responseContract, source } = request;
    // The host's are apart from those of the user and their sessions, and each webhook's and service's from all others.
    const scope =
      { host: "host", token: "caller", session: "caller" }[source.auth as string] ?? `${source.kind}:${source.id}`;
    const fire_key = fireId === undefined ? null : `${scope} ${fireId}`;
    const [earlier] = await Promise.all([this.#earlier(fire_key), this.events.routes.refresh()]);
    if (earlier) return earlier;

    const eventId = newId("evt");
    const event: StoredEvent = {
      eventId,
      type,
      source,
      payload,
      summary,
      responseContract,
      fireId,
      fullOutput: request.fullOutput,
      ts: new Date().toISOString(),
    };
    const publication = await this.#plan(event, request, fire_key);
    const added = await this.#commit(publication);
    if (publication.refusal) throw new PiWebError("TOO_MANY_REQUESTS", publication.refusal);
    if (!added.has(eventId)) return (await this.#earlier(fire_key)) ?? this.publish(request);

    const { deliveries, woken } = publication;
    const { spawns, answers, attention } = this.events;
    for (const { session_id, queue } of deliveries.filter(isWaiting)) {
      if (queue) spawns.admit(queue);
      else this.events.sessions.ring(session_id, { wake: woken.includes(session_id) });
    }
    for (const { id, attention_at } of deliveries) if (attention_at) attention.announceDelivery(id);
    if (responseContract?.ttlMs) void answers.alarm.ring();
    return describe(eventId, true, deliveries);
  }

  async #earlier(fireKey: string | null): Promise<Published | undefined> {
    const { store } = this.events;
    const eventId = fireKey === null ? undefined : await store.events.idOfFire(fireKey);
    return eventId
      ? describe(eventId, false, (await store.deliveries.list("event_id", eventId, 1e9)).reverse())
      : undefined;
  }

  async #plan(event: StoredEvent, request: PublishRequest, fire_key: string | null): Promise<Planned> {
    const { direct, routeIds, steer, depth = 0 } = request;
    // What passes between linked sessions is theirs and the user's to see, and only its addressee's to answer.
    const isPrivate = event.source.auth === "host" && direct !== undefined;
    const recipients = direct ? [direct] : [];
    for (const route of this.events.routes.match(event, routeIds)) {
      if (!(isPrivate && route.origin === "agent")) recipients.push(await recipientOf(route, event, this.events));
    }

    const row = { id: event.eventId, type: event.type, fire_key, json: JSON.stringify(event) };
    const publication: Planned = {
      event: row,
      deliveries: [],
      sessions: [],
      woken: [],
      mayRefuse: !request.neverRefuse,
    };
    for (const recipient of onePerSession(recipients)) {
      const { sessionId, routeId, prompt, spawn, offline } = recipient;
      const isStopped = await this.#isStopped(recipient);
      const error = request.failure ?? (isStopped ? "The session was stopped." : undefined);
      if (spawn) publication.sessions.push(spawn.session);
      if (offline === "wake" && !error) publication.woken.push(sessionId);

      const id = newId("dlv");
      const now = Date.now();
      const contract = isPrivate && sessionId !== direct.sessionId ? undefined : event.responseContract;
      publication.deliveries.push({
        id,
        event_id: event.eventId,
        event_type: event.type,
        session_id: sessionId,
        route_id: routeId,
        deliver_as: steer ? "steer" : recipient.deliverAs,
        prompt,
        depth,
        queue: spawn?.queue,
        slots: spawn?.slots,
        stage: error ? "failed" : spawn ? "queued" : "pending",
        error,
        // The policy `fail` says that nobody minds.
        attention_at: request.failure ? now : undefined,
        created_at: now,
        ...(contract && {
          contract: JSON.stringify(contract),
          answer: "open",
          root_id: id,
          expires_at: contract.ttlMs ? now + contract.ttlMs : null,
        }),
      });
    }
    return publication;
  }

  async #isStopped({ sessionId, offline }: Recipient): Promise<boolean> {
    if (offline !== "refuse" && offline !== "fail") return false;
    const record = await this.events.sessions.recordOf(sessionId);
    if (offline === "fail") return record?.stopped !== 0;
    if (!record) throw notFound(sessionId);
    if (record.stopped)
      throw new PiWebError("SESSION_OFFLINE", 'The session is stopped. To resume it, add "wake": true.');
    return false;
  }

  #commit(planned: Planned): Promise<Set<string>> {
    if (!this.#batch) {
      const all: Planned[] = [];
      const added = this.#committed
        .then(() => setImmediate())
        .then(() => {
          this.#batch = undefined;
          return this.events.store.events.add((stores) => this.#admit(all, stores));
        });
      this.#batch = { all, added };
      this.#committed = added.catch(() => {});
    }
    this.#batch.all.push(planned);
    return this.#batch.added;
  }

  /** One recipient that is behind does not keep an event from the others: its delivery fails. */
  async #admit(batch: Planned[], stores: InCommit): Promise<Publication[]> {
    const takeRoom = (some: Planned[]) =>
      this.#backlog.take(
        some.flatMap(({ deliveries }) => deliveries).filter(isWaiting),
        stores.deliveries,
        this.events.sessions.host.peers,
      );
    if ((await takeRoom(batch)).size === 0) return batch;
    const all = await withoutRepeats(batch, stores);
    const full = await takeRoom(all);
    for (const [row, error] of full) Object.assign(row, { stage: "failed", error, attention_at: row.created_at });
    for (const planned of all) {
      const { deliveries, mayRefuse, woken } = planned;
      planned.woken = woken.filter((id) => deliveries.some((row) => row.session_id === id && isWaiting(row)));
      if (mayRefuse && deliveries.every((row) => full.has(row))) planned.refusal = deliveries[0]?.error;
    }
    return all.filter(({ refusal }) => !refusal);
  }
}

/** A repeat of a `fireId` is not stored, and so needs no room. */
async function withoutRepeats(batch: Planned[], { events }: InCommit): Promise<Planned[]> {
  const first = new Map<string, Planned>();
  for (const planned of batch) {
    const { id, fire_key } = planned.event;
    if (fire_key === null) first.set(id, planned);
    else if (!first.has(fire_key) && !(await events.idOfFire(fire_key))) first.set(fire_key, planned);
  }
  return [...first.values()];
}

function isWaiting({ stage }: NewDelivery): boolean {
  return stage !== "failed";
}

function describe(eventId: string, created: boolean, rows: readonly NewDelivery[]): Published {
  return {
    eventId,
    created,
    deliveries: rows.map((row) => ({ deliveryId: row.id, sessionId: row.session_id, status: statusOf(row) })),
    spawnedSessions: rows.filter(({ queue }) => queue).map(({ session_id }) => session_id),
  };
}
