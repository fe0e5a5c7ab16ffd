import { createParser } from "eventsource-parser";
import type { StreamEvent } from "../../protocol/stream.ts";
import { codeOf, unwrap } from "../api.ts";
import { withBase } from "../base-path.ts";

/** The host writes something at least every 15 s. */
const STALLED_AFTER_MS = 35_000;
const RETRY_MS = [100, 500, 1000, 2000, 4000];

export type Link = "connecting" | "open" | "reconnecting" | "stopped" | "gone";

interface Handlers {
  onEvent(event: StreamEvent, id: number): void;
  onLink(link: Link): void;
}

/** Keeps a session's stream coming, resuming from its last event after any break. */
export class Connection {
  #lastId = "";
  #attempt = new AbortController();
  #failures = 0;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly path: string,
    private readonly handlers: Handlers,
    private readonly lifetime: AbortSignal,
  ) {
    // A stream can die unnoticed while the tab or the machine sleeps, and resuming costs next to nothing.
    document.addEventListener("visibilitychange", () => document.hidden || this.restart(), { signal: lifetime });
    addEventListener("online", () => this.restart(), { signal: lifetime });
    lifetime.addEventListener("abort", () => this.restart());
    this.restart();
  }

  restart(): void {
    this.#attempt.abort();
    clearTimeout(this.#timer);
    if (this.lifetime.aborted) return;
    this.#attempt = new AbortController();
    void this.#read(this.#attempt.signal);
  }

  async #read(signal: AbortSignal): Promise<void> {
    const url = withBase(`${this.path}/stream${this.#lastId && `?lastEventId=${this.#lastId}`}`);
    const parser = createParser({
      onEvent: ({ id = "", data }) => {
        this.#lastId = id;
        this.handlers.onEvent(JSON.parse(data), Number(id));
      },
    });
    let hasOpened = false;
    const onText = (text: string) => {
      if (signal.aborted) return;
      if (!hasOpened) this.handlers.onLink("open");
      hasOpened = true;
      this.#failures = 0;
      this.#watchForStall();
      parser.feed(text);
    };
    this.#watchForStall();

    let link: Link = "reconnecting";
    try {
      // A WebSocket is not one of the six connections that a browser allows a host.
      await readSocket(url, onText, signal);
      // Some proxies pass none. This also learns why one was refused, which the browser does not say.
      if (!hasOpened) await readEvents(url, onText, signal);
    } catch (error) {
      if (codeOf(error) === "SESSION_ENDED") link = "stopped";
      if (codeOf(error) === "SESSION_NOT_FOUND") link = "gone";
    }
    if (signal.aborted) return;
    if (!hasOpened) this.handlers.onLink(link);
    if (link === "gone") clearTimeout(this.#timer);
    else this.#after(RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)], () => this.restart());
  }

  #watchForStall(): void {
    this.#after(STALLED_AFTER_MS, () => {
      this.handlers.onLink("reconnecting");
      this.restart();
    });
  }

  #after(ms: number | undefined, run: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(run, ms);
  }
}

function readSocket(url: string, onText: (text: string) => void, signal: AbortSignal): Promise<unknown> {
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + url);
  const decoder = new TextDecoder();
  socket.binaryType = "arraybuffer";
  socket.onopen = () => onText("");
  socket.onmessage = ({ data }) => onText(decoder.decode(data, { stream: true }));
  signal.addEventListener("abort", () => socket.close());
  return new Promise((resolve) => socket.addEventListener("close", resolve));
}

async function readEvents(url: string, onText: (text: string) => void, signal: AbortSignal): Promise<void> {
  const response = await fetch(url, { signal });
  if (!response.ok || !response.body) return unwrap(response.status, await response.text());
  onText("");
  await response.body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: onText }));
}
