import * as z from "zod";
import { LogEntry } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import { Payload } from "../protocol/events.ts";
import { Ack, LogQuery } from "../protocol/http.ts";
import {
  ResolvedSigil,
  ServiceInfo,
  ServiceList,
  ServiceMessage,
  SessionServices,
  SigilDef,
} from "../protocol/services.ts";
import { panelQuery, variablesOf } from "../protocol/variables.ts";
import { ACK, type Context, type Endpoint, endpoint, sessionEndpoint } from "./endpoint.ts";
import { signPanel } from "./panel-files.ts";

const idOf = (c: Context) => c.req.param("serviceId") ?? "";

const endpoints = [
  endpoint(
    "GET /api/services",
    { summary: "The services, and their session modes", response: ServiceList },
    ({ services }) => ({
      services: services.all.map((service) => service.describe()),
      problems: services.problems,
      modes: services.modes,
    }),
  ),

  endpoint(
    "POST /api/services/rescan",
    { summary: "Look for services that were added or removed", response: Ack },
    async ({ services }) => {
      await services.rescan();
      return ACK;
    },
  ),

  endpoint(
    "POST /api/services/:serviceId/reload",
    { summary: "Load a service's code again, and start it anew", response: z.object({ service: ServiceInfo }) },
    async ({ c, services }) => {
      const service = services.get(idOf(c));
      service.lifecycle.wake();
      const { error } = await service.lifecycle.reload.now(true);
      if (error) throw PiWebError.from(error);
      return { service: service.describe() };
    },
  ),

  endpoint(
    "GET /api/services/:serviceId/logs",
    { summary: "A service's recent log", query: LogQuery, response: z.object({ entries: z.array(LogEntry) }) },
    ({ c, services, query }) => ({ entries: services.get(idOf(c)).log.list(query) }),
  ),

  endpoint(
    "POST /api/services/:serviceId/messages",
    {
      summary: "Send a service a message",
      body: ServiceMessage.omit({ serviceId: true, id: true }).extend({ payload: Payload.optional() }),
      response: Ack,
    },
    ({ c, services, body }) => {
      services.toService({ ...body, serviceId: idOf(c) });
      return ACK;
    },
  ),

  sessionEndpoint(
    "GET /services",
    { summary: "The session's mode, and the panels and sigils that it sees", response: SessionServices },
    ({ session, services, events }) => {
      const { links, settings, dataDir } = session.host;
      const cwd = session.record.has_work_dir ? dataDir.workDir(session.id) : session.record.cwd;
      const variables = variablesOf({ ...settings.env, PIZZAPI_SESSION_ID: session.id }, cwd);
      const panels = services.shownIn(session).flatMap(({ id, declaration, startedAt }) => {
        if (!declaration?.panel) return [];
        const { label, icon, panel } = declaration;
        const { dir: _, requires, ...options } = panel;
        const url = `/service-panels/${id}/${signPanel(links, `service ${id}`)}/?${panelQuery(requires, variables, events.runnerId)}`;
        return { ...options, serviceId: id, label, icon, url, version: startedAt };
      });
      return { mode: services.modeOf(session), panels, sigilDefs: services.sigils.all };
    },
  ),

  sessionEndpoint(
    "GET /available-sigils",
    { summary: "The types of sigil", response: z.object({ sigilDefs: z.array(SigilDef) }) },
    ({ services }) => ({
      sigilDefs: services.sigils.all,
    }),
  ),

  endpoint(
    "POST /api/sigils/resolve",
    {
      summary: "What a sigil stands for, if its service says",
      body: z.object({
        type: z.string().toLowerCase(),
        id: z.string().max(1000),
        params: z.record(z.string(), z.string().max(1000)).default({}),
      }),
      response: z.object({ sigil: ResolvedSigil.optional() }),
    },
    async ({ services, body }) => ({ sigil: await services.sigils.resolve(body) }),
  ),
];

/** Of several hosts, the one that runs the services answers for them. */
export const serviceEndpoints = endpoints.map(
  (one): Endpoint => ({
    ...one,
    async handle(c, parts) {
      if (one.path.startsWith("/api/services")) parts.sessions.host.peers.assertLeader();
      return one.handle(c, parts);
    },
  }),
);
