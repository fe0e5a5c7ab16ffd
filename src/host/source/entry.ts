import { join, resolve } from "node:path";
import * as z from "zod";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { isFile } from "./paths.ts";
import { BUILTIN_SOURCE } from "./source.ts";
import { readTextFile } from "./text-file.ts";

export const ENTRY_NAMES = ["index.ts", "index.js", "index.mjs"];

const Manifest = z.object({
  "pi-web": z.object({ entry: z.string().min(1).optional() }).optional(),
  dependencies: z.record(z.string(), z.unknown()).optional(),
});

/** The file that defines the agent, or nothing for a folder that runs pi's ordinary coding agent. */
export function findEntry({ source, path }: { source: string; path: string }): string | undefined {
  if (source === BUILTIN_SOURCE) return undefined;
  if (isFile(path)) return path;
  const named = readManifest(path)["pi-web"]?.entry;
  if (!named) return ENTRY_NAMES.map((name) => join(path, name)).find(isFile);
  if (isFile(resolve(path, named))) return resolve(path, named);
  throw manifestError(path, `"pi-web".entry names ${named}, which does not exist`);
}

/** A folder whose `package.json` is broken may turn out to have one. */
export function mayHaveEntry(source: { source: string; path: string }): boolean {
  try {
    return findEntry(source) !== undefined;
  } catch {
    return true;
  }
}

export function readManifest(dir: string): z.infer<typeof Manifest> {
  const text = readTextFile(join(dir, "package.json")) ?? "{}";
  try {
    return Manifest.parse(JSON.parse(text));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    throw manifestError(dir, issue ? `${issue.path.join(".") || "package.json"}: ${issue.message}` : messageOf(error));
  }
}

function manifestError(dir: string, cause: string): PiWebError {
  const file = join(dir, "package.json");
  const line = Number(/\(line (\d+)/.exec(cause)?.[1]) || undefined;
  return new PiWebError("AGENT_LOAD_FAILED", `${cause} (${file})`, { file, line });
}
