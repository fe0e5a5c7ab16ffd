import { PassThrough } from "node:stream";
import type { AgentSessionRuntime } from "@earendil-works/pi-coding-agent";
import { PiWebError } from "../protocol/errors.ts";
import type { Channel } from "./channel.ts";
import { pi } from "./pi.ts";

/** pi's `runRpcMode`, reading only the frames that are meant for it and writing through our channel. */
export class RpcMode {
  readonly #stdin = Object.assign(new PassThrough(), { fd: 0 });
  readonly #started = Promise.withResolvers<void>();
  #reading = false;

  /** Settles when every `session_start` hook has ended, which is when pi begins to read commands. */
  readonly started = this.#started.promise;

  constructor(private readonly channel: Channel) {}

  run(runtime: AgentSessionRuntime, onError: (error: unknown) => void): void {
    Object.defineProperty(process, "stdin", { value: this.#stdin, configurable: true });
    // pi takes whichever `write` it finds here for its frames, and points this one at stderr.
    process.stdout.write = ((lines: string, done: () => void) => {
      this.channel.write(lines);
      done();
      return true;
    }) as typeof process.stdout.write;

    // The last thing pi does before it serves is to listen to stdin, and the one before is to take SIGHUP.
    const onListener = (event: string) => {
      if (event !== "SIGHUP") return;
      queueMicrotask(() => {
        if (this.#stdin.listenerCount("end") === 0) return;
        process.off("newListener", onListener);
        this.#reading = true;
        this.#started.resolve();
      });
    };
    process.on("newListener", onListener);
    pi.runRpcMode(runtime).catch(onError);
  }

  /** Emitted rather than written, so that an agent that pauses `process.stdin` cannot stall pi. */
  forward(frame: object): void {
    if (!this.#reading) throw new PiWebError("DIALOG_OPEN", "The session is still starting. Answer its dialog first.");
    this.#stdin.emit("data", `${JSON.stringify(frame)}\n`);
  }

  /** Has pi abort the turn, run `session_shutdown` and exit. */
  shutDown(): void {
    if (this.#reading) this.#stdin.emit("end");
    else process.exit(0);
  }
}
