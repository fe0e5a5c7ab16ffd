import { Alarm } from "../host/alarm.ts";
import { NotHere } from "../host/peers.ts";
import type { Session } from "../host/session.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import type { Answer, StoredEvent } from "../protocol/events.ts";
import { invalid } from "../protocol/validate.ts";
import type { DeliveryRow } from "../store/tables.ts";
import { actionsOf, contractOf } from "./delivery/describe.ts";
import { withoutHeaders } from "./delivery/message.ts";
import type { Events } from "./events.ts";
import { newId } from "./ids.ts";
import { sourceOf } from "./links.ts";

const AT_ONCE = 100;
const ASK_RUNNER = { ms: 5000, error: () => new PiWebError("UPSTREAM_TIMEOUT", "The runner is busy.") };

/** Deliveries that ask for a response: takes answers back to whoever asked, and passes on what goes unanswered. */
export class Answers {
  readonly alarm = new Alarm(
    () => this.#relayAndExpire(),
    (error) => this.events.warn(`An answer or escalation has to wait: ${messageOf(error)}`),
  );

  constructor(private readonly events: Events) {}

  /** The first answer wins, wherever the question has got to. Returns whether a session hears of it. */
  async respond(row: DeliveryRow, { response, action }: Answer): Promise<boolean> {
    const { store } = this.events;
    const root = await store.deliveries.get(rootIdOf(row));
    const event = root && (await store.events.get(root.event_id));
    if (!root || !event) throw new PiWebError("NOT_FOUND", "The event that asked this is no longer kept.");
    const actions = actionsOf(root);
    if (action !== undefined && !actions.includes(action))
      throw invalid("action", `must be one of ${actions.join(", ")}`);
    const relay = event.source.kind === "session";
    const answer = { action: action ?? (isCompletion(event) ? "ack" : undefined), text: response };
    if (!(await store.deliveries.respond(root.id, JSON.stringify(answer), { relay })))
      throw new PiWebError("ALREADY_ANSWERED", "That has been answered already.");
    if (relay) this.events.sessions.host.peers.send("all", "answers");
    return relay;
  }

  /** Those who asked a session that has been erased would otherwise wait for ever. */
  async cancelAllTo(sessionId: string): Promise<void> {
    const rows = await this.events.store.deliveries.list("session_id", sessionId, 1e9);
    for (const row of rows.filter(({ answer }) => answer === "open" || answer === "expired")) {
      const action = actionsOf(row).includes("cancel") ? "cancel" : undefined;
      await this.respond(row, { action, response: "The session that was asked has been erased." }).catch((error) => {
        if (!(error instanceof PiWebError)) throw error;
      });
    }
  }

  /** Puts a question to the person. It can still be answered where it was first put. */
  async escalate(session: Session, row: DeliveryRow, reason: string): Promise<string> {
    const { store, publisher, attention } = this.events;
    const root_id = rootIdOf(row);
    if (row.answer === "responded") throw new PiWebError("ALREADY_ANSWERED", "That has been answered already.");
    const { type, summary, payload } = (await store.events.get(row.event_id)) ?? {};
    const { deliveries } = await publisher.publish({
      type: "lifecycle:escalation",
      payload: { reason, originalTriggerId: row.id, original: { type, summary, payload } },
      summary,
      source: sourceOf(session.record),
      fireId: `escalate:${row.id}`,
      responseContract: { actions: contractOf(row)?.actions, escalate: false },
      direct: { sessionId: session.id, deliverAs: "followUp", offline: "wait" },
      depth: this.events.links.nextDepth(session),
    });
    const id = deliveries[0]?.deliveryId ?? "";
    if (await store.deliveries.update(id, { root_id, attention_at: Date.now() }, { root_id: id }))
      attention.announceDelivery(id);
    await store.deliveries.update(row.id, { expires_at: null, attention_at: null });
    return id;
  }

  async #relayAndExpire(): Promise<number | undefined> {
    const { deliveries } = this.events.store;
    let relayed = 0;
    for (const row of await deliveries.byTime("relay_at", AT_ONCE)) {
      try {
        await this.#relay(row);
        await deliveries.update(row.id, { relay_at: null });
        relayed++;
      } catch (error) {
        if (!(error instanceof NotHere)) throw error; // The host that has the asker sees to it.
      }
    }
    const timed = await deliveries.byTime("expires_at", AT_ONCE);
    const due = timed.filter(({ expires_at }) => Number(expires_at) <= Date.now());
    for (const row of due) await this.#expire(row);
    return relayed + due.length > 0 ? Date.now() : (timed[0]?.expires_at ?? undefined);
  }

  /** To the tool that waits for it. If none does any more, it becomes a delivery like any other. */
  async #relay(row: DeliveryRow): Promise<void> {
    const { store, sessions, publisher } = this.events;
    const event = await store.events.get(row.event_id);
    const asker = event && (await sessions.recordOf(event.source.id));
    if (!event || !asker) return;
    const { lifecycle } = await sessions.get(asker.id);
    const { action, text: response } = JSON.parse(row.response ?? "{}");
    const isMoreWork = isCompletion(event) && (action === "followUp" || action === "edit");
    if (isCompletion(event) && !isMoreWork) return this.#closeChild(asker.id);

    const told = lifecycle.runner?.call(
      "parent_answer",
      { eventId: event.eventId, answer: { action, response } },
      ASK_RUNNER,
    );
    if (await told?.catch(() => false)) return;
    await publisher.publish({
      type: "lifecycle:response",
      payload: { action, response, eventId: event.eventId, eventType: event.type, fireId: event.fireId },
      summary: event.summary,
      source: { kind: "session", id: row.session_id, auth: "host" },
      fireId: `response:${row.id}`,
      direct: {
        sessionId: asker.id,
        deliverAs: "followUp",
        offline: isMoreWork ? "wake" : "wait",
        prompt: isMoreWork ? withoutHeaders(response) : undefined,
      },
      depth: row.depth + 1,
      neverRefuse: true,
    });
  }

  /** Unless it has been given more to do since it reported. */
  async #closeChild(id: string): Promise<void> {
    const child = await this.events.sessions.get(id);
    const hasWork = child.isEngaged || (await this.events.store.deliveries.countUnfinished(id)) > 0;
    if (!hasWork && !child.record.stopped) await this.events.courierOf(child).close();
  }

  /** To the recipient's parent, with the whole time again, or else to the person. */
  async #expire(row: DeliveryRow): Promise<void> {
    const { store, sessions, attention } = this.events;
    const { ttlMs = 0, escalate = true } = contractOf(row) ?? {};
    const parentId = escalate ? (await sessions.recordOf(row.session_id))?.parent_id : undefined;
    const parent = parentId ? await sessions.recordOf(parentId) : undefined;
    const asker = (await store.events.get(row.event_id))?.source.id;
    const now = Date.now();
    if (parent && parent.id !== asker) {
      const { event_id, event_type, depth, contract, root_id } = row;
      const same = { event_id, event_type, depth, contract, root_id };
      await store.deliveries.escalate(row.id, {
        ...same,
        id: newId("dlv"),
        session_id: parent.id,
        deliver_as: "steer",
        stage: "pending",
        answer: "open",
        expires_at: now + ttlMs,
        created_at: now,
      });
      return this.events.sessions.ring(parent.id);
    }
    const changes = { answer: "expired", expires_at: null, ...(escalate && { attention_at: now }) } as const;
    if ((await store.deliveries.update(row.id, changes, { answer: "open" })) && escalate)
      attention.announceDelivery(row.id);
  }
}

function rootIdOf({ root_id }: DeliveryRow): string {
  if (root_id === null)
    throw new PiWebError("INVALID_REQUEST", "That delivery asks for no response: its event has no responseContract.");
  return root_id;
}

function isCompletion({ type, source }: StoredEvent): boolean {
  return type === "lifecycle:session_complete" && source.auth === "host";
}
