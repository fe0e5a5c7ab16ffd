import { Alarm } from "../../host/alarm.ts";
import type { Bridge, Ending, RequestHandlers } from "../../host/bridges/bridge.ts";
import type { Dialog } from "../../host/bridges/dialogs.ts";
import type { Runner } from "../../host/process/runner.ts";
import type { Session } from "../../host/session.ts";
import { messageOf, toPiWebError } from "../../protocol/errors.ts";
import { inboxIdOf } from "../../store/deliveries.ts";
import type { DeliveryRow } from "../../store/tables.ts";
import type { Events } from "../events.ts";
import { keepFile } from "./files.ts";
import { toInboxItem } from "./message.ts";
import { ABORTED, Outcomes } from "./outcomes.ts";

const LOOK_AGAIN_MS = 1000;
/** The session is not there to take it, which is no fault of the delivery's. */
const ABSENCES = ["SESSION_STOPPED", "SESSION_NOT_FOUND", "SHUTTING_DOWN", "NOT_HERE"];

/**
 * Takes a session's deliveries from the store to its inbox, oldest first and one at a time. A follow-up waits until the
 * session is free, so that it gets a turn of its own and people's messages need not wait behind a flood.
 */
export class Courier implements Bridge {
  readonly alarm = new Alarm(
    () => this.#advance(),
    (error) => this.session.bridges.log.host("error", `A delivery has to wait: ${messageOf(error)}`),
  );
  readonly requests: RequestHandlers;
  readonly #outcomes: Outcomes;
  /** The depth of each delivery from when it is handed over until its turn ends, by its id in the inbox. */
  readonly #active = new Map<string, number>();
  #mayHaveWork = true;
  #mayClose = false;
  #isClosing = false;
  #isAwaitingFree = false;

  constructor(
    private readonly session: Session,
    private readonly events: Events,
  ) {
    this.#outcomes = new Outcomes(session, events);
    this.requests = events.requestsOf(session);
  }

  /** That of the event which the session is working on, or -1. */
  get depth(): number {
    return Math.max(-1, ...this.#active.values());
  }

  hasWork(): void {
    this.#mayHaveWork = true;
    void this.alarm.ring();
  }

  /** For a session that had finished when its host died. */
  closeIfDone(): void {
    this.#mayClose = true;
    this.hasWork();
  }

  /** Stops a session that has finished. Work that comes meanwhile was not sent to a stopped one, and resumes it. */
  async close(): Promise<void> {
    const { session, events } = this;
    this.#isClosing = true;
    try {
      await session.stop();
    } finally {
      this.#isClosing = false;
    }
    if ((await events.store.deliveries.countUnfinished(session.id)) > 0)
      events.sessions.ring(session.id, { wake: true });
  }

  restore(): Promise<void> {
    return this.#cutOff("The host stopped.", "error");
  }

  live(): void {
    this.events.declared
      .follow(this.session)
      .catch((error) => this.events.warn(`Subscriptions were not synced: ${messageOf(error)}`));
    if (this.#mayHaveWork) this.hasWork();
  }

  async release({ failure }: Runner): Promise<void> {
    const isStop = failure?.code === "SESSION_STOPPED" || failure?.code === "SESSION_NOT_FOUND";
    if (this.#active.size > 0)
      await this.#cutOff(isStop ? "The session was stopped." : (failure?.message ?? ""), isStop ? "killed" : "error");
  }

  async turnEnded({
    aborted,
    errorText,
    taken,
  }: {
    aborted: boolean;
    errorText?: string;
    taken: string[];
  }): Promise<void> {
    const ours = taken.filter((id) => this.#active.has(id));
    if (ours.length === 0 && this.session.record.parent_id === null) return;
    const rows = (await this.#running()).filter((row) => ours.includes(inboxIdOf(row)));
    const exit = aborted ? "aborted" : errorText ? "error" : "completed";
    await this.#record(rows, { exit, error: aborted ? ABORTED : errorText });
    for (const id of ours) this.#active.delete(id);
  }

  dialogOpened(dialog: Dialog): void {
    // An approval is a gate, and must shut by itself if nobody is there.
    if (this.#active.size > 0 || dialog.request.method === "approval") this.#limit(dialog);
  }

  async ended(how: Ending): Promise<void> {
    if (how === "stopped" && !this.#isClosing) await this.#outcomes.recordStop();
  }

  get #isFree(): boolean {
    const { isEngaged, bridges, lifecycle } = this.session;
    return !isEngaged && !bridges.inbox.isOccupied && !("done" in lifecycle.phase);
  }

  async #advance(): Promise<number | undefined> {
    const { id, lifecycle, bridges } = this.session;
    if (lifecycle.phase.name === "stopped" || this.session.host.isDraining) return undefined;
    this.session.touchedAt = performance.now();
    const { deliveries } = this.events.store;
    const steer = await deliveries.oldestPending(id, "steer");
    const followUp = await deliveries.oldestPending(id, "followUp");
    const oldest = steer && !(followUp && followUp.id < steer.id) ? steer : followUp;
    this.#mayHaveWork = oldest !== undefined;
    if (!oldest && !this.#mayClose) return undefined;

    const isDue = (row?: DeliveryRow) => row !== undefined && (row.retry_at ?? 0) <= Date.now();
    const next =
      this.#isFree && isDue(oldest) ? oldest : isDue(steer) && !("done" in lifecycle.phase) ? steer : undefined;
    if (next) await this.#hand(next);
    else if (this.#isFree && oldest)
      return Math.min(Number(oldest.retry_at), steer?.retry_at ?? Number.POSITIVE_INFINITY);
    else if (this.#isFree) await this.#closeUnlessNeeded();
    else {
      // A dialog that somebody left open must not hold up unattended work for ever.
      for (const dialog of oldest ? bridges.dialogs.open : []) this.#limit(dialog);
      void this.#ringWhenFree();
      return Date.now() + LOOK_AGAIN_MS;
    }
    void this.alarm.ring();
    return undefined;
  }

  async #hand(row: DeliveryRow): Promise<void> {
    const { session, events } = this;
    const event = await events.store.events.get(row.event_id);
    if (!event) return;
    const item = await toInboxItem(row, event, (suffix, text) =>
      keepFile(session.host.dataDir, session.id, `${row.event_id}.${suffix}`, text),
    );
    this.#active.set(item.id, row.depth);
    for (const dialog of session.bridges.dialogs.open) this.#limit(dialog);
    const outcome = await session.bridges.inbox.pass(item).catch(toPiWebError);
    if (outcome === "arrived") return;
    try {
      if (outcome === "handled") await this.#record([row], { exit: "handled" });
      else if (!ABSENCES.includes(outcome.code)) await this.#record([row], { exit: "error", error: outcome.message });
    } finally {
      this.#active.delete(item.id);
    }
  }

  #limit(dialog: Dialog): void {
    if (dialog.expiresAt !== undefined) return;
    const { session, events } = this;
    session.bridges.dialogs.cancelAfter(dialog, events.settings.dialogMs);
    if (this.#active.size > 0 || this.#mayHaveWork || session.stream.clientCount === 0)
      events.attention.announceDialog(session, dialog);
  }

  async #ringWhenFree(): Promise<void> {
    if (this.#isAwaitingFree) return;
    this.#isAwaitingFree = true;
    await this.session.lifecycle.until(() => this.#isFree);
    this.#isAwaitingFree = false;
    void this.alarm.ring();
  }

  #running(): Promise<DeliveryRow[]> {
    return this.events.store.deliveries.inStage(this.session.id, "running");
  }

  /** The runner went with no word of how the turn ended. If the transcript has the whole reply, it ended well. */
  async #cutOff(cause: string, exit: "error" | "killed"): Promise<void> {
    const rows = await this.#running();
    if (rows.length === 0) return this.#forgetArrived();
    const [last] = (await this.session.bridges.transcript.history({ limit: 1 })).messages;
    const isWhole = last?.role === "assistant" && last.stopReason === "stop";
    await this.#record(
      rows,
      isWhole ? { exit: "completed" } : { exit, error: `The turn was interrupted. ${cause}`.trim() },
    );
    this.#forgetArrived();
  }

  /** Only the one that is being handed over has a turn still to come. */
  #forgetArrived(): void {
    for (const id of this.#active.keys()) if (!this.session.bridges.inbox.has(id)) this.#active.delete(id);
  }

  async #record(...args: Parameters<Outcomes["record"]>): Promise<void> {
    this.#mayClose = await this.#outcomes.record(...args);
    this.hasWork();
  }

  async #closeUnlessNeeded(): Promise<void> {
    const { session, events } = this;
    this.#mayClose = false;
    await events.routes.refresh();
    if (session.record.auto_close && events.routes.ofSession(session.id).length === 0) await this.close();
  }
}
