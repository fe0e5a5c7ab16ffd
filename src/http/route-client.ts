import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { LongBody, ResponseHead, RouteClient } from "../host/bridges/routes.ts";
import { SANDBOX } from "./panel-files.ts";
import { COMMON_HEADERS } from "./response.ts";
import { sendBody } from "./send-body.ts";

/** A page that a handler makes may quote its caller, and must not have the rights of the app, whose origin it shares. */
const POLICY = "content-security-policy";
const RESPONSE_HEADERS = Object.fromEntries(
  new Headers({ ...COMMON_HEADERS, "X-Accel-Buffering": "no", [POLICY]: SANDBOX }),
);
/** These belong to the connection, or would act on the whole origin. */
const NOT_RETURNED =
  /^(connection|keep-alive|transfer-encoding|content-length|upgrade|set-cookie|clear-site-data|service-worker-allowed)$/;

/** The caller of an agent route, at the other end of an HTTP response. */
export class HttpRouteClient implements RouteClient {
  constructor(private readonly outgoing: ServerResponse) {}

  onStale(why: string): void {
    this.outgoing.setHeader("X-Pi-Web-Stale", `reload-${why}`);
  }

  onLeave(cancel: () => void): void {
    const { outgoing } = this;
    if (outgoing.destroyed) cancel();
    else outgoing.on("close", () => outgoing.writableFinished || cancel());
  }

  async stream({ status, headers }: ResponseHead, body: Buffer | LongBody, bytes?: number): Promise<void> {
    const { outgoing } = this;
    const length = Buffer.isBuffer(body) ? body.length : bytes;
    const all: OutgoingHttpHeaders = { ...RESPONSE_HEADERS };
    for (const [name, value] of headers) {
      if (!NOT_RETURNED.test(name)) all[name] = name === POLICY ? `${SANDBOX}, ${value}` : value;
    }
    if (length !== undefined && status !== 204) all["content-length"] = length;
    try {
      outgoing.writeHead(status, all);
    } catch (error) {
      return void outgoing.destroy(error as Error); // Node takes fewer characters in a header than `Headers` does.
    }
    if (Buffer.isBuffer(body)) return void outgoing.end(body);
    outgoing.flushHeaders();
    await sendBody(body, outgoing);
  }
}
