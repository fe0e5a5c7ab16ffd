import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import type { Dialog } from "../host/bridges/dialogs.ts";
import type { Session } from "../host/session.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import type { AttentionItem } from "../protocol/events.ts";
import { inboxIdOf } from "../store/deliveries.ts";
import type { DeliveryRow, SessionRow } from "../store/tables.ts";
import { describeDelivery, toIso } from "./delivery/describe.ts";
import { ABORTED } from "./delivery/outcomes.ts";
import type { Events } from "./events.ts";
import { signedHeaders } from "./webhooks/signatures.ts";

const ANNOUNCEMENTS_WAITING = 1000;
const ANNOUNCE_WAITS_MS = [0, 1000, 10_000];
const HEADLINES = { dialog: "A dialog is open", escalation: "A question waits for you", failed: "A delivery failed" };

/** All that waits for a person, across sessions. */
export class Attention {
  readonly #announcements = new PQueue({ concurrency: 4 });

  constructor(private readonly events: Events) {}

  /** Those of this host's sessions. */
  get dialogs(): AttentionItem[] {
    return [...this.events.sessions.inMemory].flatMap((session) =>
      session.bridges.dialogs.open.map((dialog) => dialogItem(session, dialog)),
    );
  }

  /** Oldest first. */
  async list(limit: number): Promise<{ items: AttentionItem[]; count: number }> {
    const { sessions, store } = this.events;
    const items = [...this.dialogs, ...(await sessions.host.peers.presence()).flatMap(({ dialogs }) => dialogs)];
    const count = items.length + (await store.deliveries.countNeedingAttention());
    for (const row of await store.deliveries.byTime("attention_at", limit))
      items.push(...(await this.#deliveryItem(row)));
    // Dialogs first, so that no number of old failures pushes one out.
    return { count, items: items.slice(0, limit).sort((a, b) => a.since.localeCompare(b.since)) };
  }

  /** Starts a failed delivery over, resuming its session if that is stopped. */
  async retry(row: DeliveryRow): Promise<void> {
    const { store, sessions, spawns } = this.events;
    const session = await sessions.get(row.session_id);
    const afresh = { stage: row.queue ? "queued" : "pending", failures: 0, attention_at: null } as const;
    if (row.stage === "failed") await session.resume();
    if (!(await store.deliveries.update(row.id, afresh, { stage: "failed" })))
      throw new PiWebError("NOT_FAILED", "Only a delivery that has failed can be retried.");
    if (row.queue) spawns.admit(row.queue);
    else this.events.sessions.ring(row.session_id);
  }

  /** Dismissing a child's aborted task gives it up, which its parent has yet to hear. */
  async dismiss(row: DeliveryRow): Promise<void> {
    const { id, session_id, error, attention_at } = row;
    if (attention_at && error === ABORTED)
      await this.events.links.reportEnd(await this.events.sessions.get(session_id), {
        exitReason: "killed",
        text: error,
        key: inboxIdOf(row),
      });
    await this.events.store.deliveries.update(id, { attention_at: null });
  }

  announceDialog(session: Session, dialog: Dialog): void {
    this.#announce(async () => [dialogItem(session, dialog)]);
  }

  announceDelivery(id: string): void {
    this.#announce(async () => this.#deliveryItem(await this.events.store.deliveries.get(id)));
  }

  async #deliveryItem(row: DeliveryRow | undefined): Promise<AttentionItem[]> {
    const event = row && (await this.events.store.events.get(row.event_id));
    if (!row || !event) return [];
    return [
      {
        kind: row.stage === "failed" ? "failed" : "escalation",
        id: row.id,
        sessionId: row.session_id,
        sessionName: nameOf(await this.events.sessions.recordOf(row.session_id)),
        since: new Date(row.attention_at ?? row.created_at).toISOString(),
        delivery: describeDelivery(row),
        event,
      },
    ];
  }

  /** A courtesy, which a restart may lose: the list is what is kept. */
  #announce(find: () => Promise<AttentionItem[]>): void {
    const { notify } = this.events.settings;
    if (!notify || this.#announcements.size >= ANNOUNCEMENTS_WAITING) return;
    this.#announcements
      .add(async () => {
        for (const { kind, id, sessionId, since } of await find()) {
          // No word of the item's own: chat services would read a stranger's text as markup, and it may be private.
          const path = `/s/${sessionId}`;
          const body = JSON.stringify({
            text: `${HEADLINES[kind]} in pi-web: ${this.events.url}${path}`,
            kind,
            id,
            sessionId,
            since,
            path,
          });
          await post(notify, `${id}-${Date.parse(since)}`, body);
        }
      })
      .catch((error) => this.events.warn(`PI_WEB_NOTIFY_URL was not told of an item: ${messageOf(error)}`));
  }
}

async function post({ url, secret }: { url: string; secret?: string }, id: string, body: string): Promise<void> {
  let problem = "";
  for (const wait of ANNOUNCE_WAITS_MS) {
    await sleep(wait, undefined, { ref: false });
    const headers = { "Content-Type": "application/json", ...(secret && signedHeaders(secret, id, body)) };
    try {
      const response = await fetch(url, {
        method: "POST",
        headers,
        body,
        redirect: "error",
        signal: AbortSignal.timeout(10_000),
      });
      await response.body?.cancel();
      if (response.ok) return;
      problem = `it answered ${response.status}`;
    } catch (error) {
      problem = messageOf((error as Error).cause ?? error);
    }
  }
  throw new Error(problem);
}

function dialogItem({ id: sessionId, record }: Session, { request, since, expiresAt }: Dialog): AttentionItem {
  return {
    kind: "dialog",
    id: request.id,
    sessionId,
    sessionName: nameOf(record),
    since: new Date(since).toISOString(),
    request,
    expiresAt: toIso(expiresAt),
  };
}

function nameOf(record: SessionRow | undefined): string | undefined {
  return record?.name || record?.preview || undefined;
}
