import { createHmac, hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { hostname, networkInterfaces } from "node:os";
import { generateCookie } from "hono/cookie";
import { parse as parseCookies } from "hono/utils/cookie";
import { PiWebError } from "../protocol/errors.ts";
import type { Spec } from "./endpoint.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];
const PROXY_HEADER = /^(forwarded|via|x-forwarded-.*|x-real-ip|x-original-.*|cf-connecting-ip|true-client-ip)$/;

export interface AccessOptions {
  token: string;
  /** The address that the host listens on. */
  bind: string;
  allowHosts: readonly string[];
  requireToken: boolean;
}

/** Decides who may call what. An agent with a shell is a shell, so the default is nobody without the token. */
export class Access {
  readonly #token: Buffer;
  readonly #cookie: { name: string; value: string };
  readonly #names: Set<string>;
  readonly #allowedNames: Set<string>;
  /** Whether agent routes take local callers without the token. */
  readonly admitsLocal: boolean;

  constructor({ token, bind, allowHosts, requireToken }: AccessOptions) {
    this.#token = digest(token);
    // Browsers send a cookie to every port of a host, so it is not the token itself, and is named for its token.
    const derive = (purpose: string) => createHmac("sha256", token).update(purpose).digest("base64url");
    this.#cookie = { name: `pi-web-${derive("cookie name").slice(0, 8)}`, value: derive("cookie value") };

    const isLoopback = bind === "localhost" || bind === "::1" || /^127(\.\d+){3}$/.test(bind);
    const interfaces = isLoopback ? [] : Object.values(networkInterfaces()).flatMap((list) => list ?? []);
    const own = isLoopback ? [bind] : [bind, hostname(), ...interfaces.map(({ address }) => address)];
    this.#allowedNames = new Set(allowHosts);
    this.#names = new Set([...LOOPBACK_NAMES, ...own.map((name) => asUrlHost(name).toLowerCase()), ...allowHosts]);
    this.admitsLocal = isLoopback && allowHosts.length === 0 && !requireToken;
  }

  /** Refuses what another site sent, or what reached us under another site's name, token or not. */
  checkSite({ host = "", origin }: IncomingHttpHeaders): void {
    const name = host.replace(/:\d+$/, "").toLowerCase();
    if (!this.#names.has(name)) {
      throw new PiWebError("FORBIDDEN", `This host does not answer to "${name}". To allow it, use --allow-host.`);
    }
    if (origin !== undefined && !this.#isOwn(origin, host)) {
      throw new PiWebError("FORBIDDEN", `Requests from the pages of ${origin} are refused.`);
    }
  }

  checkCaller(headers: IncomingHttpHeaders, open: Spec["open"]): void {
    if (open !== undefined && open !== "local") return;
    const isFromElsewhere = this.#isFromElsewhere(headers);
    if (open === "local" && this.admitsLocal && !isFromElsewhere) {
      if (!Object.keys(headers).some((name) => PROXY_HEADER.test(name))) return;
    }
    const sent = keysIn(headers);
    if (sent.some((token) => this.isToken(token))) return;
    const cookie = parseCookies(headers.cookie ?? "", this.#cookie.name)[this.#cookie.name];
    if (cookie && !isFromElsewhere && timingSafeEqual(digest(cookie), digest(this.#cookie.value))) return;
    const problem = sent.length > 0 ? "That token is wrong." : "This needs the token.";
    throw new PiWebError(
      "UNAUTHORIZED",
      `${problem} Send "Authorization: Bearer $(pi-web token)", or open the printed link.`,
    );
  }

  isToken(candidate: string): boolean {
    return timingSafeEqual(digest(candidate), this.#token);
  }

  /** The `Set-Cookie` value that signs a browser in. */
  signIn(headers: IncomingHttpHeaders): string {
    const secure = headers["x-forwarded-proto"] === "https";
    const { name, value } = this.#cookie;
    return generateCookie(name, value, { httpOnly: true, sameSite: "Lax", path: "/", secure, maxAge: 365 * 86_400 });
  }

  /** A browser sends no `Origin` with an image or a link, but says where the request began. */
  #isFromElsewhere({ "sec-fetch-site": site, referer, host = "" }: IncomingHttpHeaders): boolean {
    if (site) return site !== "same-origin" && site !== "none";
    return referer !== undefined && !this.#isOwn(referer, host);
  }

  #isOwn(address: string, host: string): boolean {
    const url = URL.parse(address);
    return !!url && (url.host === host.toLowerCase() || (url.port === "" && this.#allowedNames.has(url.hostname)));
  }
}

export function carries(headers: IncomingHttpHeaders, key: string): boolean {
  return keysIn(headers).some((sent) => timingSafeEqual(digest(sent), digest(key)));
}

function keysIn({ authorization = "", "x-api-key": key }: IncomingHttpHeaders): string[] {
  return [/^Bearer +(.+)$/i.exec(authorization)?.[1], key].flatMap((sent) => sent || []);
}

export function asUrlHost(address: string): string {
  return address.includes(":") ? `[${address}]` : address;
}

function digest(text: string): Buffer {
  return hash("sha256", text, "buffer");
}
