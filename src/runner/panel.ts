import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AgentDefinition, Logger } from "../kit/index.ts";
import { DefinitionError } from "./load-error.ts";

/** The folder of the agent's panel, and the files in it, which reload the agent as its code does. */
export function findPanel(
  { panel }: AgentDefinition,
  agentDir: string,
  log: Logger,
): { dir: string; files: string[]; version: number } | undefined {
  if (existsSync(join(agentDir, ".pi", "web"))) {
    log.warn(
      '.pi/web is not shown. Build it to a folder of static files, and name that in the definition: panel: "./panel".',
    );
  }
  if (panel === undefined) return undefined;
  const path = resolve(agentDir, panel);
  if (!existsSync(join(path, "index.html"))) throw new DefinitionError(`The panel ${path} has no index.html`, "panel");
  const dir = realpathSync(path);
  if (join(agentDir, "/").startsWith(join(dir, "/"))) {
    throw new DefinitionError("The panel needs a folder of its own, since every file in it is served", "panel");
  }
  const entries = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const files = entries.map(({ parentPath, name }) => join(parentPath, name));
  const changedAt = (file: string) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;
  return { dir, files, version: files.reduce((last, file) => Math.max(last, changedAt(file)), changedAt(dir)) };
}
