import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getMimeType } from "hono/utils/mime";
import { PiWebError } from "../protocol/errors.ts";
import type { Access } from "./access.ts";
import type { Context, HttpSettings } from "./endpoint.ts";
import { queryOf } from "./request.ts";
import { COMMON_HEADERS } from "./response.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' data: blob:",
  "connect-src 'self'",
  "frame-src 'self'",
  "frame-ancestors 'none'",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");

/** The prebuilt browser app. It holds nothing private, so it needs no token: the API that it calls does. */
export class WebApp {
  #assets?: Set<string>;

  constructor(
    private readonly settings: HttpSettings,
    private readonly access: Access,
  ) {}

  /** The printed link leads here, and has its token traded for a cookie. */
  page(c: Context): Response {
    const { token } = queryOf(c);
    const { webDir, basePath } = this.settings;
    if (token !== undefined) {
      const cookie = this.access.signIn(this.access.tokens.withToken(token), c.env.incoming.headers);
      return new Response(null, {
        status: 303,
        headers: { ...COMMON_HEADERS, Location: basePath + (c.env.incoming.url?.split("?")[0] ?? "/"), ...cookie },
      });
    }
    const headers = {
      "Content-Type": "text/html; charset=utf-8",
      "Content-Security-Policy": POLICY,
      "Referrer-Policy": "same-origin",
    };
    const html = readFileSync(join(webDir, "index.html"), "utf8").replaceAll('"/assets/', `"${basePath}/assets/`);
    return new Response(html, { headers: { ...COMMON_HEADERS, ...headers } });
  }

  /** Each is named for its content, and was compressed when it was built. */
  asset(c: Context): Response {
    const name = c.req.param("name") ?? "";
    this.#assets ??= new Set(readdirSync(join(this.settings.webDir, "assets")));
    if (!this.#assets.has(name)) throw new PiWebError("NOT_FOUND", "The app has been updated. Reload the page.");
    const isGzipped =
      /\bgzip\b/.test(c.env.incoming.headers["accept-encoding"] ?? "") && this.#assets.has(`${name}.gz`);
    return new Response(readFileSync(join(this.settings.webDir, "assets", isGzipped ? `${name}.gz` : name)), {
      headers: {
        ...COMMON_HEADERS,
        "Content-Type": getMimeType(name) ?? "application/octet-stream",
        "Cache-Control": "public, max-age=31536000, immutable",
        Vary: "Accept-Encoding",
        ...(isGzipped && { "Content-Encoding": "gzip" }),
      },
    });
  }
}
