import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, PiWebError, toPiWebError } from "../../protocol/errors.ts";
import type { CommandType, Notice, NoticeType, Params, Result } from "../../protocol/frames.ts";
import { type Frame, readFrames } from "../../protocol/jsonl.ts";
import { Calls, type Deadline, UnreadCallError } from "./calls.ts";
import type { Reaper } from "./reaper.ts";

/** Under load, the runner works on these while the host reads more requests. */
const FRAMES_PER_WRITE = 12;
const STOP_GRACE_MS = 3000;
const OUTPUT_TAIL_CHARS = 2000;

export interface RunnerListener {
  /**
   * Throws if the frame is malformed. Later frames, answers included, wait for a returned promise: nothing is
   * acknowledged before it is stored.
   */
  onFrame(frame: Frame): Promise<unknown> | undefined;
  /** Text that the runner or its children wrote outside the protocol. */
  onOutput(text: string): void;
}

/** The host's end of one runner process. It loads no schemas, so that the first one starts before zod is loaded. */
export class Runner {
  /** Settles when the process has imported pi, and rejects if it died first. */
  readonly booted: Promise<void>;
  /** Settles with the reason once the process is gone and all that it said has been handled. */
  readonly exited: Promise<PiWebError>;
  listener?: RunnerListener;
  /** Why the runner is gone or going. */
  failure?: PiWebError;
  /** Once it has exited: whether it was told to, or said why. */
  wasExpected = false;
  wasBlocked = false;

  readonly #calls = new Calls((frame) => this.send(frame));
  readonly #boot = Promise.withResolvers<void>();
  readonly #frames: Readable;
  #handling: Promise<unknown> | undefined;
  #batch = "";
  #batched = 0;
  #outputTail = "";

  constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    private readonly reaper: Reaper,
    /** What errors call it, if it runs a service. */
    private readonly serviceName?: string,
  ) {
    if (child.pid) reaper.add(child.pid, this);
    child.stdin.on("error", () => {}); // The exit says more than EPIPE does.
    child.stderr.setEncoding("utf8").on("data", (text: string) => this.#onOutput(text));
    this.#frames = readFrames(child.stdout, {
      onFrame: (frame) => this.#onFrame(frame),
      onStray: (text) => this.#onOutput(text),
      onOverflow: (error) => this.kill(this.#crashed(error.message)),
    });
    this.booted = this.#boot.promise;
    this.exited = this.#awaitExit();
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** Whether the runner ended by itself, on purpose. */
  get leftCleanly(): boolean {
    return this.child.exitCode === 0;
  }

  get exitedWithCode(): boolean {
    return this.child.exitCode !== null;
  }

  get lastOutput(): string {
    return this.#outputTail.trim();
  }

  call<T extends CommandType>(type: T, params: Params<T>, deadline?: Deadline): Promise<Result<T>> {
    if (!this.failure) return this.#calls.make(type, params, deadline) as Promise<Result<T>>;
    return Promise.reject(new UnreadCallError(this.failure.code, this.failure.message, this.failure.details));
  }

  /** Frames sent in one tick share a write. */
  send(frame: object): void {
    const line = `${JSON.stringify(frame)}\n`;
    if (!this.#batch) setImmediate(() => this.#flush());
    this.#batch += line;
    if (++this.#batched >= FRAMES_PER_WRITE) this.#flush();
  }

  #flush(): void {
    if (this.#batch && this.child.stdin.writable) this.child.stdin.write(this.#batch);
    this.#batch = "";
    this.#batched = 0;
  }

  /** Replaces the runner if its event loop stays blocked for `limitMs` while calls wait. */
  killIfBlocked(limitMs: number): void {
    this.#calls.watch(limitMs, () => {
      this.wasBlocked = true;
      this.kill(this.#crashed(`${this.serviceName ?? "The agent"} blocked its event loop for over ${limitMs} ms`));
    });
  }

  /** V8 bounds the heap by itself. Linux also says what buffers and native code hold. */
  killIfOver(limitMb: number): void {
    if (process.platform !== "linux" || this.failure) return;
    try {
      const usedMb = Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${this.pid}/status`, "latin1"))?.[1]) / 1024;
      if (usedMb > limitMb)
        this.kill(this.#crashed(`${this.serviceName ?? "The runner"} went over --runner-memory, ${limitMb} MB`));
    } catch {} // It has just exited.
  }

  /** Lets the agent run its `session_shutdown` hooks. Calls that still wait fail with `reason`. */
  async stop(reason: PiWebError): Promise<void> {
    this.failure ??= reason;
    this.#calls.failAll(reason);
    // Its input stays open, since those hooks may still ask things of the host.
    this.send({ type: "shut_down" });
    const timer = setTimeout(() => this.kill(reason), STOP_GRACE_MS);
    await this.exited;
    clearTimeout(timer);
  }

  kill(reason: PiWebError): void {
    this.failure ??= reason;
    this.child.kill("SIGKILL");
  }

  #onFrame(frame: Frame): void {
    try {
      const notice = <T extends NoticeType>(_type: T) => frame as unknown as Notice<T>;
      if (frame.type === "response") this.#calls.answer(notice("response"));
      else if (frame.type === "spare") this.#boot.resolve();
      else if (frame.type === "child") this.reaper.add(notice("child").group, this);
      else if (frame.type === "load_failed") this.failure ??= PiWebError.from(notice("load_failed").problem);
      else this.#hold(this.listener?.onFrame(frame));
    } catch (error) {
      this.#onOutput(`A ${frame.type} frame was ignored: ${messageOf(error)}`);
    }
  }

  #hold(handling: Promise<unknown> | undefined): void {
    if (!handling) return;
    this.#frames.pause();
    this.#handling = handling
      .catch((error) => {
        // What it said is not stored, so no later answer of its may pass for a success.
        this.listener = undefined;
        this.kill(new PiWebError(toPiWebError(error).code, `The session could not be stored: ${messageOf(error)}`));
        if (this.failure) this.#calls.failAll(this.failure);
      })
      .then(() => this.#frames.resume());
  }

  #crashed(cause: string): PiWebError {
    const next = this.serviceName ? "It is started again" : "The session continues in a new runner";
    return new PiWebError("RUNNER_CRASHED", `${cause}. ${next}; see its log.`);
  }

  #onOutput(text: string): void {
    this.#outputTail = (this.#outputTail + text).slice(-OUTPUT_TAIL_CHARS);
    this.listener?.onOutput(text);
  }

  async #awaitExit(): Promise<PiWebError> {
    const { child } = this;
    const framesEnded = new Promise((resolve) => this.#frames.on("end", resolve));
    const outputEnded = new Promise((resolve) => child.stderr.on("close", resolve));
    const how = await new Promise<string>((resolve) => {
      child.on("exit", (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`));
      child.on("error", (error) => resolve(`could not start: ${error.message}`));
    });
    this.reaper.kill(this);
    // A pipe stays open if it broke, or if a process that left its group holds it.
    const patience = (ms: number) => sleep(ms, undefined, { ref: false });
    for (let last: unknown = null; last !== this.#handling; ) {
      last = this.#handling;
      await Promise.race([framesEnded, Promise.all([last, patience(500)])]);
      await this.#handling;
    }
    this.reaper.kill(this);
    await Promise.race([outputEnded, patience(100)]);
    this.listener = undefined;
    child.stdout.destroy();
    child.stderr.destroy();

    const tail = this.lastOutput;
    this.wasExpected = this.failure !== undefined;
    this.failure ??= this.#crashed(`${this.serviceName ?? "The runner"} ${how}`);
    this.#boot.reject(
      new PiWebError("RUNNER_CRASHED", `A runner ${how} before it was ready${tail ? `:\n${tail}` : "."}`),
    );
    this.#calls.failAll(this.failure, { hasExited: true });
    return this.failure;
  }
}
