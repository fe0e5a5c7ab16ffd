import { createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Agent, type Dispatcher } from "undici";
import { NotHere, type Peer, type Peers } from "../host/peers.ts";
import { BusyMap } from "../protocol/busy-map.ts";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import type { Context } from "./endpoint.ts";
import { readBytes } from "./request.ts";
import { REFUSAL_HEADER } from "./response.ts";

const PEER_HEADER = "x-pi-web-peer";
const HOP_BY_HOP = new Set([
  "connection",
  "keep-alive",
  "transfer-encoding",
  "upgrade",
  "expect",
  "te",
  "trailer",
  "proxy-connection",
]);
const UNREACHABLE = ["EHOSTUNREACH", "ENETUNREACH", "UND_ERR_CONNECT_TIMEOUT"];
/** The request never left, so it can go again. */
const NOT_SENT = [...UNREACHABLE, "ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];
const RETRY_MS = 50;
/** A host that has lost its lease but still runs says that it did nothing, which lets the request go elsewhere. */
const REFUSES_WITHIN_MS = 1000;
/** Longer than a host can be silent and keep its lease. */
const PROBE_MS = 5000;
const OWNERS_KEPT = 10_000;

export interface ForwardOptions {
  peers: Peers;
  lease: number;
  secret: string;
  /** For a session to come free: a lease to run out, or a turn to end on a host that is leaving. */
  patienceMs: number;
  bodyLimit: number;
  isMember(lease: number): boolean;
}

interface Sent {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body?: Buffer;
}

/** Passes a request to the host that can answer it, with the caller's own credentials and proof that a peer sent it. */
export class Forwarder implements AsyncDisposable {
  readonly #agent = new Agent({ headersTimeout: 0, bodyTimeout: 0, connect: { timeout: 2000 } });
  /** By the session's name in the path. One that is out of date costs a refusal. */
  readonly #owners = new Map<string, Peer>();
  readonly #proofs = new Map<number, string>();
  readonly #inFlight = new BusyMap<Dispatcher.DispatchController, Peer>();

  readonly #probes = setInterval(() => this.#probe(), PROBE_MS).unref();

  constructor(private readonly options: ForwardOptions) {
    options.peers.on("host_gone", () => {
      this.#owners.clear();
      this.#proofs.clear();
      // One that is only paused, or cut off, closes nothing.
      setTimeout(
        () => this.#abort(({ lease }) => !options.isMember(lease), "it has lost its lease"),
        REFUSES_WITHIN_MS,
      ).unref();
    });
  }

  /** Requests that are waiting for another host's answer to begin. */
  waiting = 0;

  /** The proof names a lease, so one meant for an earlier host at this address is no proof. */
  isFromPeer(headers: IncomingHttpHeaders): boolean {
    const sent = headers[PEER_HEADER];
    if (sent === undefined) return false;
    const [given, own] = [Buffer.from(String(sent)), Buffer.from(this.#proofFor(this.options.lease))];
    delete headers[PEER_HEADER]; // No handler is to see it.
    if (given.length === own.length && timingSafeEqual(given, own)) return true;
    throw new NotHere();
  }

  /** Returns nothing if `peer` did not take the request. */
  async forward(c: Context, peer: Peer): Promise<Response | undefined> {
    const { method = "GET", url: path = "/", headers } = c.env.incoming;
    const body =
      method === "GET" || method === "HEAD" ? undefined : await readBytes(c, this.options.bodyLimit, "INVALID_BODY");
    return (await this.pipe(c, peer, { method, path, headers, body })) ? RESPONSE_ALREADY_SENT : undefined;
  }

  /** Like `pass`, with the peer's answer as the answer to `c`. */
  pipe({ env: { outgoing } }: Context, peer: Peer, sent: Sent): Promise<boolean> {
    return this.pass(peer, sent, outgoing, (status, headers) => {
      outgoing.writeHead(status, headers);
      if (!headers["content-length"]) outgoing.flushHeaders();
      return outgoing;
    });
  }

  /** Tries here and wherever that points to, in turn, until one of them takes it. `key` names the session, if any. */
  async untilAnswered<T>(
    key: string | undefined,
    here: () => Promise<T>,
    there: (peer: Peer) => Promise<T | undefined>,
    hasLeft: () => boolean,
  ): Promise<T> {
    for (const deadline = performance.now() + this.options.patienceMs; ; await sleep(RETRY_MS)) {
      let peer = key === undefined ? undefined : this.#owners.get(key);
      try {
        if (!peer) return await here();
      } catch (error) {
        if (!(error instanceof NotHere)) throw error;
        peer = error.peer;
        if (this.#owners.size > OWNERS_KEPT) this.#owners.clear();
        if (peer && key !== undefined) this.#owners.set(key, peer);
      }
      const answer = peer && (await there(peer));
      if (answer !== undefined) return answer;
      if (key !== undefined) this.#owners.delete(key);
      if (performance.now() > deadline || hasLeft())
        throw new PiWebError("AT_CAPACITY", "No host can take this just now. Try again.");
    }
  }

  /** Settles once the answer has begun, with false if the peer did not take the request. `caller` closing ends it. */
  pass(
    peer: Peer,
    { method, path, headers, body }: Sent,
    caller: Writable,
    onHead: (status: number, headers: IncomingHttpHeaders) => Writable,
  ): Promise<boolean> {
    const { promise, resolve, reject } = Promise.withResolvers<boolean>();
    let sink: Writable | undefined;
    let controller: Dispatcher.DispatchController | undefined;
    const onClose = () => controller?.abort(new Error("the caller has gone"));
    const end = () => {
      if (controller) this.#inFlight.take(controller);
      controller = undefined;
      caller.off("close", onClose);
    };
    const sent = endToEnd(headers);
    sent[PEER_HEADER] = this.#proofFor(peer.lease);
    caller.on("close", onClose);
    this.waiting++;
    this.#agent.dispatch(
      { origin: peer.url, method, path, headers: sent, body, idempotent: false },
      {
        onRequestStart: (started) => {
          controller = started;
          this.#inFlight.set(started, peer);
          if (caller.destroyed) onClose();
        },
        onResponseStart(_, status, answered) {
          if (status < 200) return;
          sink = answered[REFUSAL_HEADER] ? undefined : onHead(status, endToEnd(answered));
          resolve(sink !== undefined);
        },
        onResponseData(request, chunk) {
          if (!sink || sink.write(chunk)) return;
          request.pause();
          sink.once("drain", () => request.resume());
        },
        onResponseEnd() {
          end();
          sink?.end();
        },
        onResponseError(_, error) {
          end();
          sink?.destroy();
          if (NOT_SENT.includes(Object(error).code)) resolve(false);
          else reject(wentAway(messageOf(error)));
        },
      },
    );
    return promise.finally(() => this.waiting--);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#probes);
    await this.#agent.destroy();
  }

  /** An answer may rightly take hours, so only another request tells a slow one from a network that drops all. */
  #probe(): void {
    for (const origin of new Set(this.#inFlight.entries().map(([, { url }]) => url))) {
      const signal = AbortSignal.timeout(PROBE_MS);
      this.#agent
        .request({ origin, method: "GET", path: "/api/health", signal })
        .then(({ body }) => body.dump())
        .catch(({ code }) => {
          // One that is leaving refuses connections, and still finishes its answers.
          if (signal.aborted || UNREACHABLE.includes(code))
            this.#abort(({ url }) => url === origin, "it cannot be reached");
        });
    }
  }

  #abort(isLost: (peer: Peer) => boolean, why: string): void {
    for (const [request, peer] of this.#inFlight.entries()) if (isLost(peer)) request.abort(new Error(why));
  }

  #proofFor(lease: number): string {
    const proof =
      this.#proofs.get(lease) ?? createHmac("sha256", this.options.secret).update(`peer ${lease}`).digest("base64url");
    this.#proofs.set(lease, proof);
    return proof;
  }
}

export function wentAway(how: string): PiWebError {
  return new PiWebError("RUNNER_CRASHED", `The host that had this request went away: ${how}.`);
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const kept: IncomingHttpHeaders = {};
  for (const name in headers) if (!HOP_BY_HOP.has(name)) kept[name] = headers[name];
  return kept;
}
