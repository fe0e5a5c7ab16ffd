import { randomUUID } from "node:crypto";
import PQueue from "p-queue";
import type { Disposition, InboxItem, Queue } from "../../protocol/agent.ts";
import { PiWebError, toPiWebError } from "../../protocol/errors.ts";
import type { Notice } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Control } from "../../protocol/stream.ts";
import { NotHere } from "../peers.ts";
import type { Runner } from "../process/runner.ts";
import { shuttingDown } from "../process/spares.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

/** How long a sender waits to hear what pi did with a message. It is safe in the store either way. */
const ANSWER_WITHIN_MS = 1500;
const RETRY_AFTER_MS = 1000;
/** A message that was being delivered at this many crashes is probably their cause. */
const CRASH_LIMIT = 3;

interface Entry {
  item: InboxItem;
  /** A `parked` item was refused after its sender had been answered. It is tried again with the next message. */
  stage: "waiting" | "delivering" | "started" | "queued" | "parked";
  crashes: number;
  /** Present while the sender is still waiting. */
  sender?: PromiseWithResolvers<Disposition>;
  /** On an item that is stored elsewhere, whose owner deals with a failure. Users neither see nor clear it. */
  owner?: PromiseWithResolvers<"arrived" | "handled">;
}

/** What becomes of a message, besides what the stream tells. */
export type MessageNews = { itemId: string } & (
  | { type: "handed_over" }
  | ({ type: "command_start" } & Notice<"command_start">)
  | ({ type: "command_end" } & Notice<"command_end">)
  /** It has left the queue, or is stuck there, without reaching the transcript. */
  | { type: "lost"; error: PiWebError }
);

type Message = Omit<InboxItem, "id"> & { id?: string };

const NO_QUEUE: Queue = { steering: [], followUp: [] };

/** Messages from the moment they are accepted until they are in the transcript, handed to pi one at a time. */
export class InboxBridge implements Bridge {
  readonly listeners = new Set<(news: MessageNews) => void>();
  readonly #entries = new Map<string, Entry>();
  readonly #deliveries = new PQueue({ concurrency: 1 });
  #piQueue = NO_QUEUE;
  #delivering?: Entry;
  #storing = 0;

  readonly frames: FrameHandlers = {
    command_start: (notice) => this.#tell({ ...notice, type: "command_start" }),
    command_end: (notice) => this.#tell({ ...notice, type: "command_end" }),
    queue_update: ({ steering, followUp }) => {
      this.#piQueue = { steering: [...steering], followUp: [...followUp] };
      this.session.stream.chunk({ type: "data-pi-queue", data: this.queue });
      this.#publish();
    },
  };

  constructor(private readonly session: Session) {}

  /** What waits in pi's queues, then what was acknowledged but has not reached them. */
  get queue(): Queue {
    return withItems(
      this.#withoutOwned(this.#piQueue),
      this.#inStage("delivering", "waiting", "parked").filter(({ sender, owner }) => !sender && !owner),
    );
  }

  /** Hooks that run before a turn starts may take as long as a turn. */
  get isDelivering(): boolean {
    return this.#delivering !== undefined;
  }

  /** Whether a message is on its way to pi, or in its queues. */
  get isOccupied(): boolean {
    return this.#inStage("waiting", "delivering", "started", "queued").length > 0;
  }

  has(id: string): boolean {
    return this.#entries.has(id);
  }

  async restore(): Promise<void> {
    const items = await this.session.host.store.inbox.list(this.session.id);
    for (const item of items) this.#entries.set(item.id, { item, stage: "waiting", crashes: 0 });
  }

  async add(message: Message): Promise<{ messageId: string; disposition: Disposition }> {
    const { isDraining, peers } = this.session.host;
    if (isDraining) throw peers.isShared ? new NotHere() : shuttingDown();
    const sender = Promise.withResolvers<Disposition>();
    // Inside `use`, so that a session that cannot run refuses the message instead of keeping it.
    const entry = await this.session.lifecycle.use(() => this.#accept(message, sender));
    const { item } = entry;
    const timer = setTimeout(() => {
      sender.resolve("queued");
      entry.sender = undefined;
      this.#publish();
    }, ANSWER_WITHIN_MS);
    try {
      return { messageId: item.id, disposition: await sender.promise };
    } finally {
      clearTimeout(timer);
      entry.sender = undefined;
    }
  }

  /** Stores a message from the session's own runner, and waits for nothing more: that runner's frames wait for this. */
  async post(message: Message): Promise<{ messageId: string; disposition: Disposition }> {
    // Among several hosts, the message goes with the session.
    if (this.session.host.isDraining && !this.session.host.peers.isShared) throw shuttingDown();
    const disposition = this.session.isEngaged ? "queued" : "started";
    return { messageId: (await this.#accept(message)).item.id, disposition };
  }

  /** Takes an item that its owner has stored. Settles once it is in the transcript, was handled, or cannot be. */
  pass(item: InboxItem): Promise<"arrived" | "handled"> {
    const owner = Promise.withResolvers<"arrived" | "handled">();
    this.#entries.set(item.id, { item, stage: "waiting", crashes: 0, owner });
    this.deliver();
    return owner.promise;
  }

  /** Removes every message that has not reached the transcript, and returns their texts. Wakes nothing. */
  async clear(): Promise<Queue> {
    const held = this.#inStage("waiting", "parked").filter(({ owner }) => !owner);
    const delivering = this.#delivering?.owner ? undefined : this.#delivering;
    // Taken first, so that none of them is handed over while pi is asked for the rest.
    const removed = this.#remove(held.map(({ item }) => item.id));
    const isInRunner = this.session.lifecycle.runner && (delivering || this.#piQueue !== NO_QUEUE);
    const [inPi] = await Promise.all([isInRunner ? this.session.call("clear_queue", {}, 5000) : undefined, removed]);
    const cancelled = delivering && inPi?.cancelledId === delivering.item.id ? [delivering] : [];
    const cleared = withItems(this.#withoutOwned(inPi ?? NO_QUEUE), [...cancelled, ...held]);
    const { owned = [], sent = [] } = Object.groupBy(inPi?.itemIds ?? [], (id) =>
      this.#entries.get(id)?.owner ? "owned" : "sent",
    );
    this.takeBack(owned);
    // Its delivery has ended as if it were handled, which may have removed it already.
    for (const { item } of cancelled) this.#tellCleared(item.id);
    await this.#remove([...sent, ...cancelled.map(({ item }) => item.id)]);
    this.#publish();
    return cleared;
  }

  /** Removes one message, unless it is too late. Those queued with it keep their order. */
  async withdraw(id: string): Promise<void> {
    const isHeld = () => this.#inStage("waiting", "parked").some(({ item }) => item.id === id);
    // Between deliveries, so that none overtakes those that are taken back with it.
    const takeOut = async () => {
      const isInPi = this.#entries.get(id)?.stage === "queued";
      if (isInPi) this.takeBack(await this.session.call("take_back", {}, 5000));
      if (isHeld()) await this.#remove([id]);
    };
    try {
      await (isHeld() ? takeOut() : this.#deliveries.add(takeOut));
    } finally {
      this.deliver();
      this.#publish();
    }
  }

  /** The mirror has seen these in the transcript, and taken them out of the store. */
  arrived(ids: readonly string[]): void {
    for (const id of ids) {
      this.#entries.get(id)?.sender?.resolve("started");
      this.#entries.get(id)?.owner?.resolve("arrived");
      this.#entries.delete(id);
    }
  }

  /** A turn has ended with these still queued. They start the next one. */
  takeBack(ids: readonly string[]): void {
    for (const entry of ids.map((id) => this.#entries.get(id))) if (entry) entry.stage = "waiting";
    this.deliver();
  }

  hasWork(): void {
    if (this.#entries.size > 0) this.deliver();
  }

  live(): void {
    for (const entry of this.#inStage("parked")) if (entry.crashes < CRASH_LIMIT) entry.stage = "waiting";
    this.deliver();
  }

  release({ failure }: Runner): void {
    for (const entry of this.#inStage("delivering", "started", "queued")) {
      const isSuspect =
        entry.stage !== "queued" && failure?.code !== "STORE_UNAVAILABLE" && ++entry.crashes >= CRASH_LIMIT;
      if (isSuspect) this.#park(entry, new PiWebError("RUNNER_CRASHED", "The runner died each time it was given it."));
      else entry.stage = "waiting";
    }
    this.#piQueue = NO_QUEUE;
    this.#publish();
  }

  ended(): void {
    const { phase } = this.session.lifecycle;
    for (const entry of this.#entries.values()) if (phase.name === "stopped") this.#giveUp(entry, phase.reason);
  }

  picture(): Control[] {
    return [{ control: "queue", ...this.queue }];
  }

  /** Hands pi whatever waits, waking the session if need be. If it cannot run, the next runner gets them. */
  deliver(): void {
    if (this.#deliveries.size > 0) return;
    const deliverAll = async () => {
      while (this.#inStage("waiting").length > 0)
        await this.session.lifecycle.use((runner) => this.#deliverNext(runner));
    };
    this.#deliveries.add(deliverAll).catch((error) => {
      const isPassing = ["AT_CAPACITY", "TOO_MANY_REQUESTS", "STORE_UNAVAILABLE"].includes(toPiWebError(error).code);
      if (isPassing) setTimeout(() => this.deliver(), RETRY_AFTER_MS).unref();
      else for (const entry of this.#inStage("waiting")) this.#giveUp(entry, toPiWebError(error));
    });
  }

  async #accept({ id = randomUUID(), ...message }: Message, sender?: Entry["sender"]): Promise<Entry> {
    const { session } = this;

    if (this.#entries.has(id)) throw new PiWebError("INVALID_REQUEST", "A message with that id is already waiting.");
    if (this.#entries.size + this.#storing >= LIMITS.inboxItems) {
      throw new PiWebError("TOO_MANY_REQUESTS", `The session already has ${LIMITS.inboxItems} messages waiting.`);
    }
    const entry: Entry = { item: { id, ...message }, stage: "waiting", crashes: 0, sender };
    this.#storing++;
    try {
      // Someone has taken the session up, and it must not close on them.
      if (session.record.auto_close) await session.update({ auto_close: 0 });
      await session.host.store.inbox.add(session.id, entry.item);
    } finally {
      this.#storing--;
    }
    this.#entries.set(id, entry);
    session.bridges.display.forgetEditorText();
    this.live();
    return entry;
  }

  async #deliverNext(runner: Runner): Promise<void> {
    const [entry] = this.#inStage("waiting");
    if (!entry) return;
    entry.stage = "delivering";
    this.#delivering = entry;
    this.session.lifecycle.changed();
    this.#tell({ type: "handed_over", itemId: entry.item.id });
    try {
      const disposition = await runner.call("deliver", { item: entry.item });
      if (disposition !== "handled" && entry.stage === "delivering") entry.stage = disposition;
      if (!entry.sender) this.#publish();
      if (disposition === "handled") await this.#remove([entry.item.id], disposition);
      if (disposition === "handled") entry.owner?.resolve(disposition);
      entry.sender?.resolve(disposition);
    } catch (thrown) {
      // If the runner has gone, the transcript decides whether the item arrived.
      if (runner.failure) return void (await runner.exited);
      const { sender } = entry;
      if (!sender) return this.#park(entry, toPiWebError(thrown));
      sender.reject(thrown);
      await this.#remove([entry.item.id]);
    } finally {
      this.#delivering = undefined;
      this.session.lifecycle.changed();
    }
  }

  /** The session cannot run for now. A message of its own stays for the next runner. */
  #giveUp(entry: Entry, error: PiWebError): void {
    if (entry.owner) this.#park(entry, error);
    else this.#tell({ type: "lost", itemId: entry.item.id, error });
  }

  #park(entry: Entry, error: PiWebError): void {
    if (entry.owner) {
      this.#entries.delete(entry.item.id);
      entry.owner.reject(error);
      return;
    }
    const { code, message } = error;
    entry.stage = "parked";
    this.#tell({ type: "lost", itemId: entry.item.id, error });
    const text = `A message could not be delivered and stays in the queue. ${message}`;
    this.session.bridges.log.host("error", text);
    this.session.stream.control({ control: "error", code, message: text });
    this.#publish();
  }

  async #remove(ids: readonly string[], disposition: Disposition = "queued"): Promise<void> {
    const entries = ids.flatMap((id) => this.#entries.get(id) ?? []);
    for (const id of ids) this.#entries.delete(id);
    await this.session.host.store.inbox.remove(this.session.id, ids);
    for (const { sender, item } of entries) {
      sender?.resolve(disposition);
      if (disposition !== "handled") this.#tellCleared(item.id);
    }
  }

  #tellCleared(itemId: string): void {
    const error = new PiWebError("MESSAGE_CLEARED", "The message was taken out of the queue.");
    this.#tell({ type: "lost", itemId, error });
  }

  #tell(news: MessageNews): void {
    for (const listener of this.listeners) listener(news);
  }

  #inStage(...stages: Entry["stage"][]): Entry[] {
    return [...this.#entries.values()].filter(({ stage }) => stages.includes(stage));
  }

  #withoutOwned({ steering, followUp }: Queue): Queue {
    const owned = [...this.#entries.values()].flatMap(({ owner, item }) =>
      owner ? [item.message, item.reminder] : [],
    );
    const isSent = (text: string) => !owned.includes(text);
    return { steering: steering.filter(isSent), followUp: followUp.filter(isSent) };
  }

  #publish(): void {
    this.session.stream.control({ control: "queue", ...this.queue });
  }
}

function withItems({ steering, followUp }: Queue, entries: readonly Entry[]): Queue {
  const texts = (behavior: InboxItem["behavior"]) =>
    entries.filter(({ item }) => item.behavior === behavior).map(({ item }) => item.message);
  return { steering: [...steering, ...texts("steer")], followUp: [...followUp, ...texts("followUp")] };
}
