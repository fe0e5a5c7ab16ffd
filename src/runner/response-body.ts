const SLICE_BYTES = 256 * 1024;
const NOTHING = Buffer.alloc(0);

/** The body of a handler's `Response`, read no further ahead than one piece. */
export class ResponseBody {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array | string>;
  #unsent = NOTHING;
  #reading?: Promise<void>;
  #isDone = false;

  constructor(stream: ReadableStream) {
    this.#reader = stream.getReader();
  }

  /** All of it, if it is small and there at once, which saves the host asking. */
  whole(): Promise<Buffer | undefined> {
    return new Promise((resolve, reject) => {
      let isOver = false;
      const end = () => {
        isOver = true;
        clearImmediate(tooSlow);
        resolve(this.#isDone ? this.#unsent : undefined);
      };
      const tooSlow = setImmediate(end);
      const read = () => {
        if (isOver || this.#isDone || this.#unsent.length >= SLICE_BYTES) end();
        else this.#readMore().then(read, reject);
      };
      read();
    });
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
    this.#reading ??= this.#reader.read().then(({ done, value }) => {
      this.#reading = undefined;
      this.#isDone = done;
      if (value) this.#unsent = Buffer.concat([this.#unsent, typeof value === "string" ? Buffer.from(value) : value]);
    });
    return this.#reading;
  }
}
