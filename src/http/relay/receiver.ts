import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { LongBody, ResponseHead, RouteClient } from "../../host/bridges/routes.ts";
import { NotHere } from "../../host/peers.ts";
import { BusyMap } from "../../protocol/busy-map.ts";
import { servingSession } from "../agent-routes.ts";
import type { Context, Parts } from "../endpoint.ts";
import { failureOf } from "../failure.ts";
import { readBytes } from "../request.ts";
import { STREAM_HEADERS } from "../response.ts";
import { HttpRouteClient } from "../route-client.ts";
import type { Answer, Outcome, Relayed } from "./wire.ts";

/** How far apart the requests about one call may arrive, since each may take another connection. */
const APART_MS = 10_000;

/** Answers the route calls that other hosts pass on. They have checked their callers. */
export class RelayReceiver {
  readonly #clients = new BusyMap<string, RemoteClient>();
  /** Calls whose callers had gone before they came. */
  readonly #abandoned = new Set<string>();

  async handle(c: Context, parts: Parts): Promise<Response> {
    const { incoming, outgoing, isFromPeer } = c.env;
    if (!isFromPeer) return c.notFound();
    const id = c.req.param("call") ?? "";
    const client = this.#clients.get(id);
    if (incoming.method === "POST") await this.#answerAll(c, parts);
    else if (incoming.method === "DELETE") {
      if (client) client.leave();
      else this.#abandon(id);
      outgoing.end();
    } else if (client) client.fetched.resolve(outgoing);
    else throw new NotHere();
    return RESPONSE_ALREADY_SENT;
  }

  /** Settles once no body waits to be fetched, which needs this host to be listening. */
  async idle(): Promise<void> {
    while (this.#clients.entries().some(([, { stage }]) => stage === "unfetched")) await sleep(10);
  }

  #abandon(id: string): void {
    this.#abandoned.add(id);
    setTimeout(() => this.#abandoned.delete(id), APART_MS).unref();
  }

  async #answerAll(c: Context, parts: Parts): Promise<void> {
    const { outgoing } = c.env;
    const all: Relayed[] = JSON.parse(String(await readBytes(c, Number.POSITIVE_INFINITY, "INVALID_BODY")));
    let unanswered = all.length;
    const send = (answer: Answer) => {
      const line = `${JSON.stringify(answer)}\n`;
      if (--unanswered > 0) outgoing.write(line);
      else outgoing.end(line);
    };
    outgoing.writeHead(200, STREAM_HEADERS);
    const clients = all.map((relayed) => {
      const client = new RemoteClient(relayed.id, send);
      void this.#answer(relayed, client, c, parts);
      return client;
    });
    new HttpRouteClient(outgoing).onLeave(() => {
      for (const client of clients) if (client.stage === "calling") client.leave();
    });
  }

  async #answer({ id, session: name, call }: Relayed, client: RemoteClient, c: Context, parts: Parts): Promise<void> {
    this.#clients.set(id, client);
    if (this.#abandoned.delete(id)) client.leave();
    try {
      const session = await servingSession(name, parts);
      const text = await session.bridges.routes.call(call, client);
      if (text !== undefined) client.answer({ type: "json", text });
      else await client.streamed;
    } catch (error) {
      client.answer({ type: "error", error: failureOf(error, c, parts).toJSON() });
    } finally {
      this.#clients.take(id);
    }
  }
}

/** Stands for a caller of another host's. */
class RemoteClient implements RouteClient {
  stage: "calling" | "unfetched" | "answered" = "calling";
  readonly fetched = Promise.withResolvers<ServerResponse | undefined>();
  streamed?: Promise<void>;
  #stale?: string;
  #hasLeft = false;
  #cancel = () => {};

  constructor(
    private readonly id: string,
    private readonly send: (answer: Answer) => void,
  ) {}

  answer(outcome: Outcome): void {
    if (this.stage === "calling") this.send({ id: this.id, stale: this.#stale, outcome });
    this.stage = outcome.type === "stream" ? "unfetched" : "answered";
  }

  leave(): void {
    this.#hasLeft = true;
    this.#cancel();
    this.fetched.resolve(undefined);
  }

  onStale(why: string): void {
    this.#stale = why;
  }

  onLeave(cancel: () => void): void {
    this.#cancel = cancel;
    if (this.#hasLeft) cancel();
  }

  async stream(head: ResponseHead, body: Buffer | LongBody, bytes?: number): Promise<void> {
    if (Buffer.isBuffer(body))
      return this.answer({
        type: "response",
        head: { status: head.status, headers: head.headers },
        base64: body.toString("base64"),
      });
    this.streamed = this.#streamOnceFetched(head, body, bytes);
    await this.streamed;
  }

  async #streamOnceFetched(head: ResponseHead, body: LongBody, bytes?: number): Promise<void> {
    this.answer({ type: "stream" });
    const timer = setTimeout(() => this.leave(), APART_MS).unref();
    const outgoing = await this.fetched.promise;
    clearTimeout(timer);
    this.stage = "answered";
    if (!outgoing) return "fd" in body ? body.close() : undefined;
    const client = new HttpRouteClient(outgoing);
    client.onLeave(() => this.leave());
    await client.stream(head, body, bytes);
  }
}
