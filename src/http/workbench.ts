import * as z from "zod";
import { toMarkdown } from "../host/export.ts";
import { AgentDescription, PiObject, ToolRun } from "../protocol/agent.ts";
import { Client } from "../protocol/client.ts";
import { HostInfo } from "../protocol/http.ts";
import type { ResolvedSigil } from "../protocol/services.ts";
import type { Sigil } from "../protocol/sigils.ts";
import { parseUiSpec } from "../protocol/ui-spec.ts";
import { endpoint, sessionEndpoint } from "./endpoint.ts";
import { COMMON_HEADERS } from "./response.ts";

const TOOL_TIMEOUT_MS = 5 * 60_000;

export const workbenchEndpoints = [
  endpoint(
    "GET /api/host",
    { summary: "What this host serves", response: HostInfo },
    async ({ sessions, events, access }) => ({
      runnerId: events.runnerId,
      source: sessions.host.settings.source.name,
      defaultSessionId: await sessions.findDefaultId(),
      watching: sessions.host.settings.watch,
      routesNeedToken: !access.admitsLocal,
    }),
  ),

  sessionEndpoint(
    "GET /agent",
    { summary: "The system prompt, tools, skills and extensions in effect", response: AgentDescription },
    ({ session }) => session.call("describe_agent", {}),
  ),

  sessionEndpoint(
    "POST /tools/:name",
    {
      summary: "Run a tool with the body as its arguments, with no model and no history",
      body: PiObject,
      response: ToolRun,
    },
    async ({ c, session, body }) => {
      const run = await session.call(
        "run_tool",
        { name: c.req.param("name") ?? "", args: body, timeoutMs: TOOL_TIMEOUT_MS },
        TOOL_TIMEOUT_MS,
      );
      return { ...run, ui: run.ui.flatMap((emitted) => parseUiSpec(emitted).spec ?? []) };
    },
  ),

  sessionEndpoint(
    "GET /export",
    {
      summary: "The conversation as a file: the active branch as Markdown, or pi's whole transcript",
      query: z.object({ format: z.enum(["md", "jsonl"]).default("md") }),
      response: z.string(),
      contentType: "text/plain",
    },
    async ({ session, services, access, query: { format } }) => {
      // Only this one call needs the host that runs the services.
      const resolve = (sigil: Sigil) =>
        services.sigils.resolve(sigil).catch(async () => {
          const own = new Client(services.events.url, access.tokens.own);
          return (
            await own.call<{ sigil?: ResolvedSigil }>("POST", "/api/sigils/resolve", sigil).catch(() => undefined)
          )?.sigil;
        });
      const { transcript } = session.bridges;
      const text =
        format === "md"
          ? await services.sigils.inPlainText(
              toMarkdown(session.record.name, (await transcript.history({})).messages),
              resolve,
            )
          : (await transcript.lines()).join("");
      const disposition = `attachment; filename="session-${session.id.slice(0, 8)}.${format}"`;
      return new Response(text, {
        headers: { ...COMMON_HEADERS, "Content-Type": "text/plain; charset=utf-8", "Content-Disposition": disposition },
      });
    },
  ),
];
