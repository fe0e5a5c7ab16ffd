import { Hono } from "hono";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import { PiWebError } from "../protocol/errors.ts";
import { agentRouteEndpoints } from "./agent-routes.ts";
import { attachmentEndpoints } from "./attachments.ts";
import { aiSdkEndpoints } from "./clients/ai-sdk.ts";
import { openAiEndpoints } from "./clients/openai.ts";
import { completionEndpoints } from "./completion.ts";
import { assertAvailable, type Context, type Endpoint, type Env, type Parts, serviceCalling } from "./endpoint.ts";
import { eventRouteEndpoints } from "./event-routes.ts";
import { eventEndpoints } from "./events.ts";
import { extensionEndpoints } from "./extensions.ts";
import { failureOf } from "./failure.ts";
import { messageEndpoints } from "./messages.ts";
import { metaEndpoints } from "./meta.ts";
import { modelEndpoints } from "./models.ts";
import { operationEndpoints } from "./operations.ts";
import { panelEndpoints } from "./panel.ts";
import { RELAY_PATH } from "./relay/wire.ts";
import { errorResponse } from "./response.ts";
import { RememberingRouter } from "./router.ts";
import { runnerEndpoints } from "./runners.ts";
import { servicePanelEndpoints } from "./service-panels.ts";
import { serviceEndpoints } from "./services.ts";
import { sessionEndpoints } from "./sessions.ts";
import { stateEndpoints } from "./state.ts";
import { streamEndpoints } from "./stream.ts";
import { surfaceEndpoints } from "./surfaces.ts";
import { WebApp } from "./web-app.ts";
import { webhookCallEndpoints } from "./webhook-calls.ts";
import { webhookEndpoints } from "./webhooks.ts";
import { workbenchEndpoints } from "./workbench.ts";

const ENDPOINTS: Endpoint[] = [
  ...sessionEndpoints,
  ...messageEndpoints,
  ...modelEndpoints,
  ...completionEndpoints,
  ...extensionEndpoints,
  ...stateEndpoints,
  ...surfaceEndpoints,
  ...attachmentEndpoints,
  ...workbenchEndpoints,
  ...panelEndpoints,
  ...eventEndpoints,
  ...eventRouteEndpoints,
  ...runnerEndpoints,
  ...webhookEndpoints,
  ...webhookCallEndpoints,
  ...serviceEndpoints,
  ...servicePanelEndpoints,
  ...aiSdkEndpoints,
  ...openAiEndpoints,
  ...operationEndpoints,
  ...streamEndpoints,
  ...agentRouteEndpoints,
];
ENDPOINTS.push(...metaEndpoints(ENDPOINTS));

const MAJOR_VERSION = PROTOCOL_VERSION.split(".")[0];

export function createApp(parts: Parts) {
  const { access, forwarder, relay } = parts;
  const app = new Hono<Env>({ router: new RememberingRouter() });

  // One handler for each path and no middleware, which is the case that Hono serves without composing anything.
  const guarded =
    (handle: (c: Context) => Response | Promise<Response>, open?: Endpoint["open"]) => async (c: Context) => {
      try {
        const { headers } = c.env.incoming;
        c.env.isFromPeer = forwarder?.isFromPeer(headers);
        assertAvailable(parts, c.env.isFromPeer);
        // The balancer is to make its next connection to another host.
        if (forwarder && parts.sessions.host.isDraining) c.env.outgoing.shouldKeepAlive = false;
        if (open !== "signed" && !c.env.isFromPeer)
          access.checkSite(open === "sandbox" && headers.origin === "null" ? { host: headers.host } : headers);
        if (open !== "sandbox" && access.admitsOrigin(headers.origin) && allowOrigin(c, headers.origin))
          return new Response(null, { status: 204 });
        checkVersion(headers["x-pi-protocol-version"]);
        return await handle(c);
      } catch (error) {
        return errorResponse(failureOf(error, c, parts));
      }
    };

  for (const [path, endpoints] of Map.groupBy(ENDPOINTS, (endpoint) => endpoint.path)) {
    const allow = endpoints.map(({ method }) => method);
    const dispatch = (c: Context) => {
      const { method, headers } = c.env.incoming;
      const endpoint = endpoints.find((one) => one.method === method || one.takesAnyMethod);
      if (!endpoint)
        throw new PiWebError("METHOD_NOT_ALLOWED", `This path takes ${allow.join(" and ")} only.`, { allow });
      if (!endpoint.takesServiceKey || !serviceCalling(c, parts.services))
        c.env.caller = access.checkCaller(headers, endpoint.open);
      access.tokens.tie(c.env.caller, c.env.outgoing);
      if (!forwarder || c.env.isFromPeer) return endpoint.handle(c, parts);
      const sessionKey = c.req.param("id") ?? (endpoint.open === "local" ? "default" : undefined);
      return forwarder.untilAnswered(
        sessionKey,
        () => endpoint.handle(c, parts),
        (peer) => endpoint.handleAt?.(peer, c, parts) ?? forwarder.forward(c, peer),
        () => c.env.outgoing.destroyed,
      );
    };
    app.all(path, guarded(dispatch, endpoints[0]?.open));
  }
  if (relay)
    app.all(
      `${RELAY_PATH}/:call?`,
      guarded((c) => relay.receiver.handle(c, parts)),
    );
  const web = new WebApp(parts.settings, access);
  app.on(
    "GET",
    ["/", "/s/:id", "/s/:id/panel", "/events", "/events/:tab", "/needs-you", "/services"],
    guarded((c) => web.page(c)),
  );
  app.get(
    "/assets/:name",
    guarded((c) => web.asset(c)),
  );
  app.notFound(
    guarded((c) => {
      throw new PiWebError("NOT_FOUND", `There is nothing at ${c.req.path.slice(0, 200)}. See /api/openapi.json.`);
    }),
  );
  return app;
}

/** Lets another site's page read the answer. Returns whether the request only asks if it may. */
function allowOrigin({ env: { incoming, outgoing } }: Context, origin: string): boolean {
  const { "access-control-request-method": method, "access-control-request-headers": names = "" } = incoming.headers;
  outgoing
    .setHeader("Access-Control-Allow-Origin", origin)
    .setHeader("Access-Control-Expose-Headers", "*")
    .setHeader("Vary", "Origin");
  if (incoming.method !== "OPTIONS" || !method) return false;
  outgoing
    .setHeader("Access-Control-Allow-Methods", method)
    .setHeader("Access-Control-Allow-Headers", names)
    .setHeader("Access-Control-Max-Age", "600");
  return true;
}

function checkVersion(sent: string | string[] | undefined): void {
  if (sent === undefined || String(sent).split(".")[0] === MAJOR_VERSION) return;
  throw new PiWebError("PROTOCOL_VERSION_MISMATCH", `This host speaks protocol ${PROTOCOL_VERSION}, not ${sent}.`);
}
