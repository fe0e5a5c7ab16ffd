import type { IncomingHttpHeaders } from "node:http";
import { PassThrough } from "node:stream";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { RouteCall } from "../../host/bridges/routes.ts";
import type { Peer } from "../../host/peers.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { wholeLines } from "../../protocol/jsonl.ts";
import type { Context } from "../endpoint.ts";
import { type Forwarder, wentAway } from "../forward.ts";
import { jsonText } from "../response.ts";
import { HttpRouteClient } from "../route-client.ts";
import { type Answer, RELAY_PATH, type Relayed } from "./wire.ts";

const BATCH_CHARS = 256 * 1024;

interface Batch {
  json: string;
  /** Each gets nothing if the owner did not take the batch. */
  waiting: Map<string, PromiseWithResolvers<Answer | undefined>>;
}

/** Has route calls answered by the hosts that own their sessions. */
export class RelaySender {
  readonly #unsent = new Map<number, Batch>();
  #lastId = 0;

  constructor(
    private readonly forwarder: Forwarder,
    private readonly lease: number,
  ) {}

  /** Returns nothing if `peer` did not take the call. */
  async call(c: Context, peer: Peer, call: RouteCall): Promise<Response | undefined> {
    const id = `${this.lease}-${++this.#lastId}`;
    const { outgoing } = c.env;
    if (outgoing.destroyed) return RESPONSE_ALREADY_SENT;
    const client = new HttpRouteClient(outgoing);
    const answered = this.#add(peer, { id, session: c.req.param("id"), call });
    const cancel = () => void this.#cancel(peer, id);
    outgoing.on("close", cancel);
    this.forwarder.waiting++;
    try {
      const answer = await answered;
      if (!answer) return undefined;
      const { stale, outcome } = answer;
      if (stale) client.onStale(stale);
      if (outcome.type === "json") return jsonText(outcome.text);
      if (outcome.type === "error" && outcome.error.code === "NOT_HERE") return undefined;
      if (outcome.type === "error") throw PiWebError.from(outcome.error);
      if (outcome.type === "response") void client.stream(outcome.head, Buffer.from(outcome.base64, "base64"));
      // The handler has run, so there is no trying again.
      else if (!(await this.forwarder.pipe(c, peer, { method: "GET", path: `${RELAY_PATH}/${id}`, headers: {} })))
        throw wentAway("it did not send the body");
      return RESPONSE_ALREADY_SENT;
    } finally {
      outgoing.off("close", cancel);
      this.forwarder.waiting--;
    }
  }

  #add(peer: Peer, relayed: Relayed): Promise<Answer | undefined> {
    let batch = this.#unsent.get(peer.lease);
    if (!batch || batch.json.length > BATCH_CHARS) {
      const next: Batch = { json: "", waiting: new Map() };
      this.#unsent.set(peer.lease, next);
      setImmediate(() => this.#send(peer, next));
      batch = next;
    }
    const answer = Promise.withResolvers<Answer | undefined>();
    batch.json += `${batch.json ? "," : "["}${JSON.stringify(relayed)}`;
    batch.waiting.set(relayed.id, answer);
    return answer.promise;
  }

  async #send(peer: Peer, batch: Batch): Promise<void> {
    const { json, waiting } = batch;
    if (this.#unsent.get(peer.lease) === batch) this.#unsent.delete(peer.lease);
    const failAll = (error: unknown) => {
      for (const { reject } of waiting.values()) reject(error);
    };
    const lines = wholeLines().on("data", (bytes: Buffer) => {
      for (const line of bytes.toString().slice(0, -1).split("\n")) {
        const answer: Answer = JSON.parse(line);
        waiting.get(answer.id)?.resolve(answer);
        waiting.delete(answer.id);
      }
    });
    lines.on("close", () => waiting.size > 0 && failAll(wentAway("its answer was cut off")));
    // What answers may be a proxy in front of it, or whatever has its port now.
    const onHead = (status: number, headers: IncomingHttpHeaders) => {
      if (status === 200 && headers["x-pi-protocol-version"]) return lines;
      failAll(wentAway(`its address answered ${status}`));
      return new PassThrough().resume();
    };
    const sent = { method: "POST", path: RELAY_PATH, headers: {}, body: Buffer.from(`${json}]`) };
    const isTaken = await this.forwarder.pass(peer, sent, lines, onHead).catch(failAll);
    if (isTaken === false) for (const { resolve } of waiting.values()) resolve(undefined);
  }

  async #cancel(peer: Peer, id: string): Promise<void> {
    const sink = new PassThrough().resume();
    const sent = { method: "DELETE", path: `${RELAY_PATH}/${id}`, headers: {} };
    await this.forwarder.pass(peer, sent, sink, () => sink).catch(() => {}); // Then the call has gone with its host.
  }
}
