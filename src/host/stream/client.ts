import type { Writable } from "node:stream";
import { LIMITS } from "../../protocol/limits.ts";

const HEARTBEAT_MS = 15_000;
const STALLED_AFTER_MS = 1000;
/** A stall is counted in ticks, so that a pause of the host's own counts for one at most. */
const STALL_TICKS = 4;
const SLICE_BYTES = 256 * 1024;
const KEEP_ALIVE = Buffer.from(": keep-alive\n\n");

/** One reader of a stream. One that falls too far behind is closed, and can resume from its last id. */
export class StreamClient {
  readonly #queue: Buffer[] = [];
  #queuedBytes = 0;
  #stall?: NodeJS.Timeout;
  #isFinishing = false;

  constructor(
    private readonly sink: Writable,
    onClose = () => {},
  ) {
    const heartbeat = setInterval(() => this.send(KEEP_ALIVE), HEARTBEAT_MS).unref();
    sink.on("drain", () => this.#write());
    sink.on("close", () => {
      clearInterval(heartbeat);
      this.#endStall();
      onClose();
    });
  }

  send(bytes: Buffer): void {
    if (this.#queuedBytes > LIMITS.slowClientBytes) {
      this.sink.destroy();
      return;
    }
    if (this.#queuedBytes > LIMITS.stalledClientBytes) this.#stall ??= this.#countStall();
    // In slices, so that a reader taking in one large event is seen to move.
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) this.#queue.push(bytes.subarray(at, at + SLICE_BYTES));
    this.#queuedBytes += bytes.length;
    this.#write();
  }

  /** Ends once the reader has taken all that is queued. */
  finish(): void {
    this.#isFinishing = true;
    this.#write();
  }

  end(): void {
    this.sink.end(Buffer.concat(this.#queue.splice(0)));
    setTimeout(() => this.sink.destroy(), STALLED_AFTER_MS).unref();
  }

  #write(): void {
    while (!this.sink.writableNeedDrain && !this.sink.writableEnded) {
      const slice = this.#queue.shift();
      if (!slice && this.#isFinishing) this.sink.end();
      if (!slice) return;
      this.#queuedBytes -= slice.length;
      this.#endStall();
      this.sink.write(slice);
    }
  }

  #countStall(): NodeJS.Timeout {
    let ticks = 0;
    return setInterval(() => {
      if (++ticks === STALL_TICKS) this.sink.destroy();
    }, STALLED_AFTER_MS / STALL_TICKS).unref();
  }

  #endStall(): void {
    clearInterval(this.#stall);
    this.#stall = undefined;
  }
}
