import { seamOf } from "./seams.ts";

export const SERVE_SEAM_KEY = "__piWebServe__";

export interface ServeOptions {
  /** A free one by default. */
  port?: number | string;
  /** Counts only with a `port`. Loopback by default. */
  hostname?: string;
  fetch(request: Request, server: PanelServer): Response | Promise<Response>;
  error?(error: unknown): Response | undefined | Promise<Response | undefined>;
}

export interface PanelServer {
  port: number;
  hostname: string;
  url: URL;
  stop(closeConnections?: boolean): Promise<void>;
}

/**
 * Starts a service's HTTP server, which other sites' pages cannot call. `Bun.serve` is the same function.
 *
 * @example
 * announcePanel(serve({ fetch: () => new Response("Hello") }).port);
 */
export function serve(options: ServeOptions): PanelServer {
  const seam = seamOf<typeof serve>(globalThis, SERVE_SEAM_KEY);
  if (!seam) throw new Error("serve() is only available in a service that pi-web runs.");
  return seam(options);
}
