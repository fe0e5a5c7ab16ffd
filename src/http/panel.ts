import * as z from "zod";
import { ProviderInfo } from "../protocol/providers.ts";
import { panelQuery, variablesOf } from "../protocol/variables.ts";
import { endpoint, sessionEndpoint } from "./endpoint.ts";
import { checkPanel, panelFile, signPanel } from "./panel-files.ts";

const CLIENT_NAME = "pi-web.js";

const asFile = { response: z.file(), contentType: "*/*", open: "sandbox" } as const;

/** The panels that a session's runner declares: the agent's own, and those of its providers. */
export const panelEndpoints = [
  sessionEndpoint(
    "GET /panel",
    {
      summary: "A signed link to the agent's own panel, if it has one",
      response: z.object({
        url: z.string().optional(),
        version: z.number().optional().describe("Changes when its files do"),
      }),
    },
    async ({ session }) => {
      const panel = await session.lifecycle.use(() => session.agent.panel);
      return panel
        ? {
            url: `/panels/${session.id}/${signPanel(session.host.links, session.id)}/index.html`,
            version: panel.version,
          }
        : {};
    },
  ),

  endpoint(
    "GET /panels/:id/:signature/:path{.+}",
    { summary: "A file of an agent's panel, for whoever has its signed link", ...asFile },
    async ({ c, sessions, settings }) => {
      const { id = "", signature = "", path = "" } = c.req.param() as Record<string, string>;
      checkPanel(sessions.host.links, id, signature);
      const session = await sessions.get(id);
      const panel = session.agent.panel ?? (await session.lifecycle.use(() => session.agent.panel));
      return panelFile(path === CLIENT_NAME ? settings.webDir : panel?.dir, path);
    },
  ),

  sessionEndpoint(
    "GET /providers",
    {
      summary: "The extension providers, with what they injected, their errors and their views",
      response: z.object({ providers: z.array(ProviderInfo) }),
    },
    async ({ session, events }) => {
      const providers = await session.call("list_providers", {});
      const variables = variablesOf(
        { ...session.host.settings.env, PIZZAPI_SESSION_ID: session.id },
        session.agent.cwd,
      );
      for (const view of providers.flatMap(({ views }) => views)) {
        if (!view.dir) continue;
        const folder = Buffer.from(view.dir).toString("base64url");
        const query = panelQuery(view.requires ?? [], variables, events.runnerId);
        view.url = `/provider-panels/${folder}/${signPanel(session.host.links, `folder ${folder}`)}/index.html?${query}`;
      }
      return { providers };
    },
  ),

  endpoint(
    "GET /provider-panels/:folder/:signature/:path{.+}",
    { summary: "A file of a provider's view, for whoever has its signed link", ...asFile },
    ({ c, sessions }) => {
      const { folder = "", signature = "", path = "" } = c.req.param() as Record<string, string>;
      checkPanel(sessions.host.links, `folder ${folder}`, signature);
      return panelFile(Buffer.from(folder, "base64url").toString(), path);
    },
  ),
];
