import { type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { pipeline } from "node:stream/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import { messageOf, PiWebError } from "../protocol/errors.ts";
import { type Context, type Endpoint, type Parts, rawEndpoint } from "./endpoint.ts";
import { checkPanel, PANEL_HEADERS, panelFile, SANDBOX } from "./panel-files.ts";
import { bodyStream } from "./request.ts";

/** The user's credentials, what says that a browser sent it, and what belongs to one connection. */
const NOT_FORWARDED =
  /^(host|cookie|authorization|x-api-key|origin|referer|sec-.*|connection|keep-alive|upgrade|expect|proxy-.*)$/;
/** Anything else could act on our origin, as a cookie or `Clear-Site-Data` would. */
const RETURNED =
  /^(content-(type|length|encoding|range|disposition|language)|transfer-encoding|accept-ranges|etag|last-modified|retry-after|x-(?!frame-|content-type-|accel-).*)$/;
const HEADERS = {
  ...PANEL_HEADERS,
  "Content-Security-Policy": `${SANDBOX} allow-popups`,
  "Access-Control-Expose-Headers": "*",
  "X-Accel-Buffering": "no",
};

const spec = {
  summary: "A service's own server, for whoever has its panel's signed link",
  response: z.file(),
  contentType: "*/*",
  open: "sandbox",
} as const;

export const servicePanelEndpoints: Endpoint[] = [
  { ...rawEndpoint("GET /service-panels/:serviceId/:signature/:path{.*}", spec, proxy), takesAnyMethod: true },
];

async function proxy(c: Context, { services, settings }: Parts): Promise<Response> {
  const { incoming, outgoing } = c.env;
  // From the address as it was sent, since the service has its own ideas of what is encoded.
  const [, base = "", serviceId = "", signature = "", path = "/"] =
    /^(\/service-panels\/([^/]*)\/([^/]*))(\/.*)$/.exec(incoming.url ?? "") ?? [];
  checkPanel(services.host.links, `service ${serviceId}`, signature);
  // To a frame with no origin, its own address is another site's.
  if (incoming.method === "OPTIONS" && incoming.headers["access-control-request-method"])
    return new Response(null, {
      status: 204,
      headers: { ...HEADERS, "Access-Control-Allow-Methods": "*", "Access-Control-Allow-Headers": "*" },
    });

  services.host.peers.assertLeader();
  const service = services.get(serviceId);
  const port = await service.lifecycle.use(() => service.port);
  if (!port) return panelFile(service.declaration?.panel?.dir, c.req.param("path") || "index.html");

  const upstream = request({
    host: "127.0.0.1",
    port,
    path,
    method: incoming.method,
    headers: pick(incoming.headers, (name) => !NOT_FORWARDED.test(name)),
    agent: false,
  });
  const ms = services.host.settings.routeTimeoutMs;
  upstream.setTimeout(ms, () => upstream.destroy(new Error(`it said nothing for ${ms} ms`)));
  outgoing.on("close", () => upstream.destroy());
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    upstream
      .on("response", resolve)
      .on("error", (error) =>
        reject(new PiWebError("UPSTREAM_ERROR", `The service ${serviceId} did not answer: ${messageOf(error)}.`)),
      );
    bodyStream(c).pipe(upstream);
  });
  upstream.setTimeout(0);
  const location = answer.headers.location
    ?.replace(`http://127.0.0.1:${port}`, "")
    .replace(/^\/(?![/\\])/, `${settings.basePath}${base}/`);
  outgoing.writeHead(answer.statusCode ?? 502, {
    ...pick(answer.headers, (name) => RETURNED.test(name)),
    ...(location && { location }),
    ...HEADERS,
  });
  outgoing.flushHeaders();
  pipeline(answer, outgoing).catch(() => {}); // One of them left.
  return RESPONSE_ALREADY_SENT;
}

function pick(headers: IncomingHttpHeaders, test: (name: string) => boolean): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => test(name)));
}
