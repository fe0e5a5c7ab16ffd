import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { DataDir } from "../../store/data-dir.ts";

/** Saves text that is too long for a message where the session's tools can read it, and returns the file. */
export async function keepFile(dataDir: DataDir, sessionId: string, name: string, text: string): Promise<string> {
  const dir = join(dataDir.sessionDir(sessionId), "events");
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, name), text);
  return join(dir, name);
}
