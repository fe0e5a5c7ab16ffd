import * as z from "zod";
import { Metric } from "../host/metrics.ts";
import { shuttingDown } from "../host/process/spares.ts";
import { PiWebError } from "../protocol/errors.ts";
import { Ack } from "../protocol/http.ts";
import { ACK, type Context, callerOf, endpoint } from "./endpoint.ts";
import { COMMON_HEADERS } from "./response.ts";

const Named = z.object({
  name: z.string().regex(/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.@-]{0,63}$/u, "must be up to 64 letters, digits and _.@-"),
});

/** For whoever runs the host. */
export const operationEndpoints = [
  endpoint(
    "GET /api/health",
    { summary: "Whether the host is up, and takes new work", response: Ack, open: "anyone" },
    ({ sessions }) => {
      if (sessions.host.isDraining) throw shuttingDown();
      if (!sessions.host.peers.isReady) throw new PiWebError("STORE_UNAVAILABLE", "The host is still starting.");
      return ACK;
    },
  ),

  endpoint(
    "GET /metrics",
    { summary: "Metrics for Prometheus", response: z.string(), contentType: "text/plain" },
    async ({ sessions, services }) => {
      const { metrics, spares, store } = sessions.host;
      const runners = new Metric("runners", "Runners, by what they are doing", "state")
        .add("busy", 0)
        .add("idle", 0)
        .add("spare", spares.readyCount);
      for (const { lifecycle } of sessions.inMemory)
        if (lifecycle.runner) runners.add(lifecycle.isIdle ? "idle" : "busy");
      const running = new Metric("service_up", "Whether a service runs", "service");
      for (const { id, lifecycle } of services.all) running.add(id.replace(/[^\w-]/g, "_"), lifecycle.runner ? 1 : 0);
      const all = [
        runners,
        running,
        new Metric("deliveries_unfinished", "Deliveries that wait or run").add(
          "",
          await store.deliveries.countWaiting(),
        ),
        new Metric("deliveries_needing_you", "Failed deliveries and escalations").add(
          "",
          await store.deliveries.countNeedingAttention(),
        ),
        new Metric("host_memory_bytes", "The host's resident memory").add("", process.memoryUsage.rss()),
        ...Object.values(metrics),
      ];
      return new Response(all.join(""), {
        headers: { ...COMMON_HEADERS, "Content-Type": "text/plain; version=0.0.4; charset=utf-8" },
      });
    },
  ),

  endpoint(
    "GET /api/tokens",
    {
      summary: "List the named tokens",
      response: z.object({ tokens: z.array(Named.extend({ createdAt: z.iso.datetime() })) }),
    },
    async ({ access }) => ({
      tokens: await access.tokens.list(),
    }),
  ),

  endpoint(
    "POST /api/tokens",
    {
      summary: "Make a named token, which is shown only this once",
      body: Named,
      response: Named.extend({ token: z.string() }),
      status: 201,
    },
    async ({ c, access, body: { name } }) => {
      assertOwner(c);
      return { name, token: await access.tokens.create(name) };
    },
  ),

  endpoint(
    "DELETE /api/tokens/:name",
    { summary: "Revoke a named token, and close what it has open", response: Ack },
    async ({ c, access }) => {
      assertOwner(c);
      await access.tokens.revoke(c.req.param("name") ?? "");
      return ACK;
    },
  ),
];

function assertOwner(c: Context): void {
  if (callerOf(c)?.name !== undefined)
    throw new PiWebError("FORBIDDEN", "Only the host's own token can make and revoke others.");
}
