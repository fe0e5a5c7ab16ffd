import { glob, lstat, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { getMimeType } from "hono/utils/mime";
import * as z from "zod";
import { isInside } from "../host/source/paths.ts";
import { PiWebError } from "../protocol/errors.ts";
import { endpoint, sessionEndpoint } from "./endpoint.ts";
import { COMMON_HEADERS } from "./response.ts";

const LINK_LIFETIME_MS = 86_400_000;
const CLIENT_NAME = "pi-web.js";

/** The sandbox holds in a tab of its own too. There a panel has no origin, and so none of the user's rights. */
const POLICY =
  "sandbox allow-scripts allow-forms allow-downloads; default-src 'self' 'unsafe-inline' data: blob:; form-action 'none'";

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
      const dir = await session.lifecycle.use(() => session.agent.panelDir);
      if (!dir) return {};
      const { exp, sig } = session.host.links.sign(`panel ${session.id}`, LINK_LIFETIME_MS);
      return { url: `/panels/${session.id}/${exp}.${sig}/index.html`, version: await lastChangeIn(dir) };
    },
  ),

  endpoint(
    "GET /panels/:id/:signature/:path{.+}",
    {
      summary: "A file of an agent's panel, for whoever has its signed link",
      response: z.file(),
      contentType: "*/*",
      open: "sandbox",
    },
    async ({ c, sessions, settings }) => {
      const { id = "", signature = "", path = "" } = c.req.param() as Record<string, string>;
      const [exp, sig] = signature.split(".");
      if (!sessions.host.links.isValid(`panel ${id}`, exp, sig)) {
        throw new PiWebError("INVALID_SIGNATURE", "This panel's link is wrong or has expired. Reload the page.");
      }
      const session = await sessions.get(id);
      const dir = session.agent.panelDir ?? (await session.lifecycle.use(() => session.agent.panelDir));
      const bytes = await (path === CLIENT_NAME ? readFile(join(settings.webDir, CLIENT_NAME)) : readInside(dir, path));
      const type = getMimeType(path.toLowerCase()) ?? "application/octet-stream";
      return new Response(bytes, {
        headers: {
          ...COMMON_HEADERS,
          "Content-Type": type,
          "Content-Security-Policy": POLICY,
          "Access-Control-Allow-Origin": "*",
          "Referrer-Policy": "no-referrer",
        },
      });
    },
  ),
];

async function readInside(dir: string | undefined, path: string) {
  try {
    const file = await realpath(join(dir ?? "", path));
    if (dir && isInside(file, dir) && !/(^|[\\/])\./.test(path)) return await readFile(file);
  } catch {}
  throw new PiWebError("NOT_FOUND", `The panel has no file ${path.slice(0, 200)}.`);
}

async function lastChangeIn(dir: string): Promise<number> {
  let last = 0;
  for await (const path of glob("**", { cwd: dir, exclude: ["**/node_modules"] })) {
    last = Math.max(last, (await lstat(join(dir, path)).catch(() => undefined))?.ctimeMs ?? 0);
  }
  return last;
}
