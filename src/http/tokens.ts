import { createHmac, hash, randomBytes } from "node:crypto";
import type { Writable } from "node:stream";
import type { Peers } from "../host/peers.ts";
import { BusyMap } from "../protocol/busy-map.ts";
import { PiWebError } from "../protocol/errors.ts";
import { invalid } from "../protocol/validate.ts";
import type { TokenStore } from "../store/tokens.ts";

/** Whoever a token stands for. The host's own token has no name. */
export interface Caller {
  name?: string;
  /** What their browser holds. Cookies go to every port of a host, so it is not the token itself. */
  cookie: string;
}

/** The host's own token, and the named ones. They are looked up by digest, whose timing gives nothing away. */
export class Tokens {
  /** Named for the host's token, so that hosts with different ones do not sign each other out. */
  readonly cookieName: string;
  #byToken = new Map<string, Caller>();
  #byCookie = new Map<string, Caller>();
  /** What is being sent to the holders of named tokens, which revoking must cut off. */
  readonly #open = new BusyMap<Writable, string>();

  constructor(
    readonly own: string,
    private readonly store: TokenStore,
    private readonly peers: Peers,
  ) {
    for (const news of ["tokens", "host_gone"] as const)
      if (peers.isShared) peers.on(news, () => this.load().catch(() => {}));
    this.cookieName = `pi-web-${this.#derive("cookie name").slice(0, 8)}`;
  }

  async load(): Promise<void> {
    const named = (await this.store.all()).map(({ name, digest }): [string, Caller] => [
      digest,
      { name, cookie: this.#derive(`cookie of ${digest}`) },
    ]);
    this.#byToken = new Map([[digestOf(this.own), { cookie: this.#derive("cookie value") }], ...named]);
    this.#byCookie = new Map([...this.#byToken.values()].map((caller) => [digestOf(caller.cookie), caller]));
    for (const [sink, cookie] of this.#open.entries()) if (!this.withCookie(cookie)) sink.destroy();
  }

  withToken(token: string): Caller | undefined {
    return this.#byToken.get(digestOf(token));
  }

  withCookie(cookie: string): Caller | undefined {
    return this.#byCookie.get(digestOf(cookie));
  }

  /** Closes `sink` if the caller's token is revoked first. */
  tie(caller: Caller | undefined, sink: Writable): void {
    if (caller?.name === undefined) return;
    this.#open.set(sink, caller.cookie);
    sink.once("close", () => this.#open.take(sink));
  }

  async list(): Promise<{ name: string; createdAt: string }[]> {
    return (await this.store.all()).map(({ name, created_at }) => ({
      name,
      createdAt: new Date(created_at).toISOString(),
    }));
  }

  async create(name: string): Promise<string> {
    const token = `pw_${randomBytes(32).toString("base64url")}`;
    if (!(await this.store.add({ name, digest: digestOf(token), created_at: Date.now() })))
      throw invalid("name", `"${name}" has a token already`);
    await this.load();
    this.peers.send("all", "tokens");
    return token;
  }

  async revoke(name: string): Promise<void> {
    if (!(await this.store.delete(name)))
      throw new PiWebError("NOT_FOUND", `There is no token named "${name.slice(0, 100)}".`);
    await this.load();
    this.peers.send("all", "tokens");
  }

  #derive(purpose: string): string {
    return createHmac("sha256", this.own).update(purpose).digest("base64url");
  }
}

export function digestOf(text: string): string {
  return hash("sha256", text, "base64url");
}
