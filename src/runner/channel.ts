import { writeSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import type { Notice, NoticeType } from "../protocol/frames.ts";

const BATCH_CHARS = 64 * 1024;

/** Where the host's spawn moves stdin and stdout, out of reach of the agent's code and its children. */
const MOVED = { input: 3, output: 4 };

/** The runner's end of the pipes: the one writer of frames, which batches what is sent in one tick. */
export class Channel {
  readonly input: Readable;
  readonly #output: number;
  #batch = "";
  #owed: (() => void)[] = [];
  #scheduled = false;

  constructor(
    moved: boolean,
    private readonly onActivity: () => void,
  ) {
    this.input = moved ? new Socket({ fd: MOVED.input, readable: true, writable: false }) : process.stdin;
    this.#output = moved ? MOVED.output : 1;
    process.on("exit", () => this.flush());
  }

  notify<T extends NoticeType>(type: T, fields: Notice<T>): void {
    this.send({ type, ...fields });
  }

  send(frame: object): void {
    this.write(`${JSON.stringify(frame)}\n`);
  }

  /** Sends text that is already whole frames. */
  write(lines: string): void {
    this.#collectOwed();
    this.#batch += lines;
    if (this.#batch.length > BATCH_CHARS) this.flush();
    else this.#schedule();
  }

  /** Calls `send` ahead of the next frame, so that many changes make one frame which nothing later overtakes. */
  owe(send: () => void): void {
    this.#owed.push(send);
    this.#schedule();
  }

  /** Blocks until the host has taken everything, which is also what slows a runner that outpaces it. */
  flush(): void {
    this.#collectOwed();
    if (!this.#batch) return;
    // On the real stdout, an unfinished line of the agent's may come first.
    const bytes = Buffer.from(this.#output === 1 ? `\n${this.#batch}` : this.#batch);
    this.#batch = "";
    for (let at = 0; at < bytes.length; ) {
      try {
        at += writeSync(this.#output, bytes, at);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "EAGAIN") return; // The host is gone; the input ends next.
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      }
    }
    this.onActivity();
  }

  #collectOwed(): void {
    if (this.#owed.length > 0) for (const send of this.#owed.splice(0)) send();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.flush();
    });
  }
}
