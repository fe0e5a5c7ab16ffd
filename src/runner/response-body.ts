import { setImmediate } from "node:timers/promises";

const SLICE_BYTES = 256 * 1024;

/** The body of a handler's `Response`, read no further ahead than one piece. */
export class ResponseBody {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array | string>;
  #unsent = Buffer.alloc(0);
  #reading?: Promise<void>;
  #isDone = false;

  constructor(stream: ReadableStream) {
    this.#reader = stream.getReader();
  }

  /** All of it, if it is small and there at once, which saves the host asking. */
  async whole(): Promise<Buffer | undefined> {
    const tooSlow = setImmediate(true);
    while (!this.#isDone && this.#unsent.length < SLICE_BYTES)
      if (await Promise.race([this.#readMore(), tooSlow])) break;
    return this.#isDone ? this.#unsent : undefined;
  }

  /** Nothing, at its end. */
  async next(): Promise<Buffer | undefined> {
    while (!this.#isDone && this.#unsent.length === 0) await this.#readMore();
    const slice = this.#unsent.subarray(0, SLICE_BYTES);
    this.#unsent = this.#unsent.subarray(SLICE_BYTES);
    return slice.length > 0 ? slice : undefined;
  }

  cancel(reason?: string): void {
    this.#reader.cancel(reason).catch(() => {});
  }

  #readMore(): Promise<void> {
    this.#reading ??= this.#reader.read().then(({ done, value = "" }) => {
      this.#reading = undefined;
      this.#isDone = done;
      this.#unsent = Buffer.concat([this.#unsent, typeof value === "string" ? Buffer.from(value) : value]);
    });
    return this.#reading;
  }
}
