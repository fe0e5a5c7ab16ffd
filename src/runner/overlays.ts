import { basename } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../protocol/errors.ts";
import { expand, variablesOf } from "../protocol/variables.ts";
import type { BridgeContext } from "./bridges/bridge.ts";
import type { Folders } from "./extensions.ts";
import { hasOverlay, listPackages } from "./packages.ts";
import { pi } from "./pi.ts";
import { readSettings } from "./settings.ts";

/** A role that a child session can be given. */
export interface Subagent {
  name: string;
  description: string;
  prompt: string;
  tools?: string[];
  model?: string;
}

export interface Overlays {
  rules: string[];
  agents: Subagent[];
  /** Each a file's JSON, with the folder of its package. */
  mcp: { json: unknown; root?: string }[];
}

/** What the `pi.pizzapi` overlays of the agent's own folder and of the installed packages give to a session. */
export async function readOverlays({ host, log, agent, request }: BridgeContext, folders: Folders): Promise<Overlays> {
  const { dir, dirTrusted, cwd, cwdTrusted, agentDir } = folders;
  const { allowExtensions } = agent.definition;
  const settingsManager = readSettings(cwd, agentDir, cwdTrusted);
  const installed = listPackages(new pi.DefaultPackageManager({ cwd, agentDir, settingsManager }))
    .flatMap((one) => one.dir ?? [])
    .filter((root) => !allowExtensions || allowExtensions.includes(basename(root)));
  const roots = [...new Set([...(dirTrusted ? [dir] : []), ...installed])].filter(hasOverlay);

  const overlays: Overlays = { rules: [], agents: [], mcp: [] };
  for (const root of request.hosted ? roots : []) {
    try {
      const { rules, agents, mcp } = await host.ask("read_overlay", { dir: root });
      const parsed = agents.map(toSubagent);
      overlays.rules.push(...rules);
      overlays.agents.push(...parsed);
      overlays.mcp.push({ json: mcp, root });
    } catch (error) {
      log.warn(`The overlay of ${root} is ignored. ${messageOf(error)}`);
    }
  }
  return overlays;
}

/** Takes both `{ mcpServers: { name: … } }` and `{ mcp: { servers: [{ name, … }] } }`. */
export function addMcpServers(
  api: ExtensionAPI,
  { json, root }: Overlays["mcp"][number],
  cwd: string,
  warn: (text: string) => void,
) {
  const { mcp, mcpServers } = Object(json);
  const listed = Array.isArray(mcp?.servers) ? mcp.servers.map((one: unknown) => [Object(one).name, one]) : [];
  for (const [name, server] of [...listed, ...Object.entries(mcpServers ?? {})]) {
    const { name: _, transport: __, ...config } = Object(server);
    try {
      api.registerMcpServer(
        name,
        expand({ exposure: "direct", ...config }, { ...variablesOf(process.env, cwd), PACKAGE_ROOT: root }),
      );
    } catch (error) {
      warn(`The MCP server "${name}" of ${root ?? "config.json"} is left out: ${messageOf(error)}`);
    }
  }
}

function toSubagent({ file, text }: { file: string; text: string }): Subagent {
  const { frontmatter, body } = pi.parseFrontmatter(text);
  const { name = basename(file, ".md"), description = "", tools, model } = frontmatter;
  return {
    name: String(name),
    description: String(description),
    prompt: body,
    tools: tools ? String(tools).split(/[\s,]+/) : undefined,
    model: model ? String(model) : undefined,
  };
}
