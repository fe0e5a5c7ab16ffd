import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import type { OwnerStore } from "../store/owners.ts";
import type { Lease } from "./lease.ts";

/** A notification holds under 8,000 bytes. */
const PIECE_CHARS = 7800;
const WAITING_LIMIT = 10_000;
const RETRY_MS = 500;

/** Messages between hosts, by `NOTIFY`. Those from one host arrive in the order in which they were sent. */
export class Channel {
  readonly #sending = new PQueue({ concurrency: 1 });
  readonly #unsent: { to: () => Promise<number | "all" | undefined>; json: string }[] = [];
  #pieces: string[] = [];

  constructor(
    private readonly lease: Lease,
    private readonly store: OwnerStore,
  ) {}

  async listen(onMessage: (message: unknown[]) => void): Promise<void> {
    // The pieces of one message are sent in one statement, so no other comes between them.
    this.lease.client.on("notification", ({ payload = "" }) => {
      const [, isLast, piece = ""] = payload.split(" ");
      this.#pieces.push(piece);
      if (isLast === "true") onMessage(JSON.parse(Buffer.from(this.#pieces.splice(0).join(""), "base64").toString()));
    });
    await this.lease.client.query(`listen ${nameOf("all")}; listen ${nameOf(this.lease.number)}`);
  }

  /** `to` is asked when the message's turn comes. Those that pile up meanwhile go together. */
  send(to: () => Promise<number | "all" | undefined>, message: unknown[]): void {
    if (this.#unsent.length < WAITING_LIMIT) this.#unsent.push({ to, json: JSON.stringify(message) });
    if (this.#sending.size === 0) void this.#sending.add(() => this.#flush());
  }

  /** Settles once all that was sent so far has gone. */
  async idle(): Promise<void> {
    await this.#sending.onIdle();
  }

  async #flush(): Promise<void> {
    const messages = this.#unsent.splice(0);
    while (this.lease.isHeld && messages.length > 0) {
      try {
        const targets = await Promise.all(messages.map(({ to }) => to()));
        return await this.store.notify(messages.flatMap(({ json }, at) => toPieces(targets[at], json)));
      } catch {
        await sleep(RETRY_MS); // If the database stays away, the lease is lost, and the others look everything over.
      }
    }
  }
}

function nameOf(to: number | "all"): string {
  return `pi_web_${to}`;
}

/** Each starts with something of its own, since PostgreSQL drops one that repeats another of its transaction. */
function toPieces(to: number | "all" | undefined, json: string): { channel: string; payload: string }[] {
  const text = to === undefined ? "" : Buffer.from(json).toString("base64");
  const count = Math.ceil(text.length / PIECE_CHARS);
  return Array.from({ length: count }, (_, at) => ({
    channel: nameOf(to ?? "all"),
    payload: `${randomBytes(6).toString("hex")} ${at === count - 1} ${text.slice(at * PIECE_CHARS, (at + 1) * PIECE_CHARS)}`,
  }));
}
