import type { Writable } from "node:stream";
import { PROTOCOL_VERSION } from "../../protocol/constants.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Chunk, Control, StreamEvent } from "../../protocol/stream.ts";
import { StreamClient } from "./client.ts";
import { TurnReplay } from "./turn-replay.ts";

interface Sent {
  id: number;
  text: string;
  /** Set on the events that greeted one client, which only that client may be sent again. */
  greeting?: object;
}

type Delta = Extract<Chunk, { delta: string }>;

/** A session's server-sent events: numbered, batched by tick, and kept for a while so that a client can resume. */
export class SessionStream {
  readonly turn = new TurnReplay();
  /** Those in this process that follow the turn. They get each chunk as clients do, and null when the stream ends. */
  readonly listeners = new Set<(chunk: Chunk | null) => void>();
  readonly #clients = new Set<StreamClient>();
  /** Starting from the clock keeps ids rising across restarts, with nothing to store. */
  #nextId = Date.now() * 1000;
  /** Absent until the first client comes, since nobody could resume. */
  #recent?: Sent[];
  #recentChars = 0;
  #batch = "";
  #delta?: Delta;
  #isScheduled = false;

  get clientCount(): number {
    return this.#clients.size;
  }

  get lastId(): number {
    return this.#nextId - 1;
  }

  chunk(chunk: Chunk): void {
    if ("delta" in chunk && this.#delta?.id === chunk.id) {
      this.#delta.delta += chunk.delta;
      return;
    }
    this.#releaseDelta();
    if ("delta" in chunk) {
      this.#delta = { ...chunk };
      this.#schedule();
    } else this.#publishChunk(chunk);
  }

  control(payload: Control): void {
    this.#releaseDelta();
    this.#publish(controlEvent(payload));
  }

  /** Sends what came after `lastId`, or if that is no longer known, `picture()` and the turn so far. */
  connect(sink: Writable, lastId: number, picture: () => Control[]): void {
    this.#flush();
    const recent = this.#recent ?? [];
    this.#recent = recent;
    const at = lastId - (recent[0]?.id ?? Number.NaN);
    const last = recent[at];
    const greeting = last?.greeting ?? {};
    const missed = last
      ? recent.slice(at + 1).filter((sent) => !sent.greeting || sent.greeting === greeting)
      : [...picture().map(controlEvent), ...this.turn.chunks.map(chunkEvent)].map((event) =>
          this.#number(event, greeting),
        );

    const client = new StreamClient(sink, () => this.#clients.delete(client));
    this.#clients.add(client);
    client.send(Buffer.from(missed.map(({ text }) => text).join("")));
    this.#forgetOldest();
  }

  /** The running turn up to now, after which a listener misses nothing. */
  turnSoFar(): Chunk[] {
    this.#releaseDelta();
    return this.turn.chunks;
  }

  /** Sends each client what is left, and closes it. */
  end(): void {
    this.#flush();
    for (const listener of this.listeners) listener(null);
    for (const client of this.#clients) client.end();
    this.#clients.clear();
  }

  #releaseDelta(): void {
    const delta = this.#delta;
    this.#delta = undefined;
    if (delta) this.#publishChunk(delta);
  }

  #publishChunk(chunk: Chunk): void {
    this.turn.add(chunk);
    for (const listener of this.listeners) listener(chunk);
    this.#publish(chunkEvent(chunk));
  }

  #publish(event: StreamEvent): void {
    if (!this.#recent) return;
    this.#batch += this.#number(event).text;
    this.#schedule();
  }

  #number(event: StreamEvent, greeting?: object): Sent {
    const id = this.#nextId++;
    const sent = { id, text: `event: ${event.kind}\nid: ${id}\ndata: ${JSON.stringify(event)}\n\n`, greeting };
    this.#recent?.push(sent);
    this.#recentChars += sent.text.length;
    return sent;
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#flush();
      this.#isScheduled = false;
    });
  }

  #flush(): void {
    this.#releaseDelta();
    if (this.#batch && this.#clients.size > 0) {
      const bytes = Buffer.from(this.#batch);
      for (const client of this.#clients) client.send(bytes);
    }
    this.#batch = "";
    this.#forgetOldest();
  }

  /** Drops a quarter at a time, so that the array is not shifted for every event. */
  #forgetOldest(): void {
    if (!this.#recent || this.#recentChars <= LIMITS.replayBytes) return;
    let count = 0;
    for (const { text } of this.#recent) {
      if (this.#recentChars <= LIMITS.replayBytes * 0.75) break;
      this.#recentChars -= text.length;
      count++;
    }
    this.#recent.splice(0, count);
  }
}

function chunkEvent(chunk: Chunk): StreamEvent {
  return { kind: "uiMessageChunk", protocolVersion: PROTOCOL_VERSION, chunk };
}

function controlEvent(payload: Control): StreamEvent {
  return { kind: "control", protocolVersion: PROTOCOL_VERSION, payload };
}
