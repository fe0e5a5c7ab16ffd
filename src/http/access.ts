import type { IncomingHttpHeaders } from "node:http";
import { hostname, networkInterfaces } from "node:os";
import { generateCookie } from "hono/cookie";
import { parse as parseCookies } from "hono/utils/cookie";
import { PiWebError } from "../protocol/errors.ts";
import type { Spec } from "./endpoint.ts";
import { type Caller, digestOf, type Tokens } from "./tokens.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];
const PROXY_HEADER = /^(forwarded|via|x-forwarded-.*|x-real-ip|x-original-.*|cf-connecting-ip|true-client-ip)$/;

export interface AccessOptions {
  /** The address that the host listens on. */
  bind: string;
  allowHosts: readonly string[];
  /** Sites whose pages may call with a token. */
  allowOrigins: readonly string[];
  basePath: string;
  requireToken: boolean;
}

/** Decides who may call what. An agent with a shell is a shell, so the default is nobody without the token. */
export class Access {
  readonly #names: Set<string>;
  readonly #allowedNames: Set<string>;
  /** Whether agent routes take local callers without the token. */
  readonly admitsLocal: boolean;

  constructor(
    private readonly options: AccessOptions,
    readonly tokens: Tokens,
  ) {
    const { bind, allowHosts, requireToken, basePath } = options;
    const isLoopback = bind === "localhost" || bind === "::1" || /^127(\.\d+){3}$/.test(bind);
    const interfaces = isLoopback ? [] : Object.values(networkInterfaces()).flatMap((list) => list ?? []);
    const own = isLoopback ? [bind] : [bind, hostname(), ...interfaces.map(({ address }) => address)];
    this.#allowedNames = new Set(allowHosts);
    this.#names = new Set([...LOOPBACK_NAMES, ...own.map((name) => asUrlHost(name).toLowerCase()), ...allowHosts]);
    this.admitsLocal = isLoopback && allowHosts.length === 0 && !basePath && !requireToken;
  }

  /** Refuses what another site sent, or what reached us under another site's name, token or not. */
  checkSite({ host = "", origin }: IncomingHttpHeaders): void {
    const name = host.replace(/:\d+$/, "").toLowerCase();
    if (!this.#names.has(name)) {
      throw new PiWebError("FORBIDDEN", `This host does not answer to "${name}". To allow it, use --allow-host.`);
    }
    if (origin !== undefined && !this.#isOwn(origin, host) && !this.admitsOrigin(origin)) {
      throw new PiWebError(
        "FORBIDDEN",
        `Requests from the pages of ${origin} are refused. To allow them, use --allow-origin.`,
      );
    }
  }

  admitsOrigin(origin: string | undefined): origin is string {
    return origin !== undefined && this.options.allowOrigins.includes(origin);
  }

  /** Returns who is calling, or nobody for one who is let in without a token. */
  checkCaller(headers: IncomingHttpHeaders, open: Spec["open"]): Caller | undefined {
    if (open !== undefined && open !== "local") return undefined;
    const { tokens } = this;
    const isFromElsewhere = this.#isFromElsewhere(headers);
    const sent = keysIn(headers);
    const cookie =
      headers.cookie && !isFromElsewhere
        ? parseCookies(headers.cookie, tokens.cookieName)[tokens.cookieName]
        : undefined;
    const caller =
      sent.map((token) => tokens.withToken(token)).find(Boolean) ?? (cookie ? tokens.withCookie(cookie) : undefined);
    if (caller) return caller;
    const isLocal = open === "local" && this.admitsLocal && !isFromElsewhere;
    if (isLocal && !Object.keys(headers).some((name) => PROXY_HEADER.test(name))) return undefined;
    const problem = sent.length > 0 ? "That token is wrong." : "This needs the token.";
    throw new PiWebError(
      "UNAUTHORIZED",
      `${problem} Send "Authorization: Bearer $(pi-web token)", or open the printed link.`,
    );
  }

  /** The header that signs a caller's browser in. */
  signIn(caller: Caller | undefined, headers: IncomingHttpHeaders): Record<string, string> {
    const secure = headers["x-forwarded-proto"] === "https";
    const options = {
      httpOnly: true,
      sameSite: "Lax",
      path: this.options.basePath || "/",
      secure,
      maxAge: 365 * 86_400,
    } as const;
    return caller ? { "Set-Cookie": generateCookie(this.tokens.cookieName, caller.cookie, options) } : {};
  }

  /** A browser sends no `Origin` with an image or a link, but says where the request began. */
  #isFromElsewhere({ "sec-fetch-site": site, origin, referer = origin, host = "" }: IncomingHttpHeaders): boolean {
    if (this.admitsOrigin(origin)) return true;
    if (site) return site !== "same-origin" && site !== "none";
    return referer !== undefined && !this.#isOwn(referer, host);
  }

  #isOwn(address: string, host: string): boolean {
    const url = URL.parse(address);
    return !!url && (url.host === host.toLowerCase() || (url.port === "" && this.#allowedNames.has(url.hostname)));
  }
}

export function carries(headers: IncomingHttpHeaders, key: string): boolean {
  return keysIn(headers).some((sent) => digestOf(sent) === digestOf(key));
}

function keysIn({ authorization = "", "x-api-key": key }: IncomingHttpHeaders): string[] {
  return [/^Bearer +(.+)$/i.exec(authorization)?.[1], key].filter((sent): sent is string => !!sent);
}

export function asUrlHost(address: string): string {
  return address.includes(":") ? `[${address}]` : address;
}
