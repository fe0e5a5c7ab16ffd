import { textOf } from "../../host/entries.ts";
import type { Session } from "../../host/session.ts";
import { type DeliveryChanges, inboxIdOf } from "../../store/deliveries.ts";
import type { DeliveryRow } from "../../store/tables.ts";
import type { Events } from "../events.ts";
import { SUMMARY_CHARS } from "../links.ts";

export const ABORTED = "The turn was aborted.";

export interface Ending {
  exit: "completed" | "handled" | "error" | "aborted" | "killed";
  error?: string;
}

/** Decides what becomes of a session's deliveries when their turn ends, and tells those who wait on it. */
export class Outcomes {
  constructor(
    private readonly session: Session,
    private readonly events: Events,
  ) {}

  /** Returns whether the session has now finished all its work, and well. */
  async record(rows: readonly DeliveryRow[], ending: Ending): Promise<boolean> {
    const { session, events } = this;
    const { deliveries } = events.store;
    const { exit, error } = ending;
    const [last] = exit === "completed" ? (await session.bridges.transcript.history({ limit: 1 })).messages : [];
    const reply = last?.role === "assistant" ? textOf(last) : undefined;
    const changes = rows.map((row) => ({ row, change: this.#changeOf(row, ending, reply) }));
    const finished = changes.filter(({ change }) => change.stage !== "pending");

    const { parent_id, auto_close, leaf_id } = session.record;
    const isDone =
      (parent_id !== null || auto_close === 1) &&
      (await deliveries.countUnfinished(session.id)) === finished.length &&
      (exit !== "completed" || !session.bridges.inbox.isOccupied) &&
      !(await deliveries.hasBusyChild(session.id));
    // The parent first. If a crash comes between the two, this runs again and its event is a repeat.
    if (isDone && exit !== "aborted" && (rows[0] || reply !== undefined || error)) {
      await events.links.reportEnd(session, {
        exitReason: exit === "handled" ? "completed" : exit,
        text: error ?? reply ?? "",
        key: rows[0] ? inboxIdOf(rows[0]) : String(leaf_id),
      });
    }
    for (const { row, change } of changes) {
      await deliveries.update(row.id, change, { attempt: row.attempt });
      session.host.metrics.deliveries.add(change.stage === "pending" ? "retried" : String(change.stage));
    }
    for (const { row, change } of finished) {
      if (row.queue) events.spawns.admit(row.queue);
      if (change.stage !== "failed") continue;
      session.bridges.log.host("error", `The delivery ${row.id} of ${row.event_type} failed. ${error}`);
      events.attention.announceDelivery(row.id);
    }
    return isDone && error === undefined;
  }

  /** The session was stopped with work left, which waits for it to be resumed and meanwhile holds no slot. */
  async recordStop(): Promise<void> {
    const { session, events } = this;
    const { deliveries } = events.store;
    const left = [
      ...(await deliveries.inStage(session.id, "queued")),
      ...(await deliveries.inStage(session.id, "pending")),
    ];
    for (const { queue } of left) if (queue) events.spawns.admit(queue);
    // Its parent was not told of an abort, since a person was there to take over.
    left.push(
      ...(await deliveries.inStage(session.id, "failed")).filter(
        ({ error, attention_at }) => error === ABORTED && attention_at,
      ),
    );
    if (left[0])
      await events.links.reportEnd(session, {
        exitReason: "killed",
        text: "The session was stopped.",
        key: inboxIdOf(left[0]),
      });
  }

  /** Until a tool has run nothing outside has changed, so another attempt cannot do anything twice. */
  #changeOf(
    { attempt, failures, ran_tool, stage }: DeliveryRow,
    { exit, error }: Ending,
    reply?: string,
  ): DeliveryChanges {
    if (exit === "completed" || exit === "handled")
      return {
        stage: exit,
        error: null,
        retry_at: null,
        result: reply?.slice(0, SUMMARY_CHARS).toWellFormed() ?? null,
      };
    const wait =
      exit === "aborted" || (ran_tool && stage === "running") ? undefined : this.events.settings.retryMs[failures];
    const failure = {
      error: error?.slice(0, SUMMARY_CHARS).toWellFormed(),
      attempt: attempt + 1,
      failures: failures + 1,
    };
    if (wait === undefined) return { ...failure, stage: "failed", retry_at: null, attention_at: Date.now() };
    return { ...failure, stage: "pending", retry_at: Date.now() + wait };
  }
}
