import { resolve } from "node:path";
import { backUp } from "../store/backup.ts";
import { isOnlyCache } from "../store/data-dir.ts";
import type { HostFlags } from "./flags.ts";
import { databaseIn, locate } from "./locate.ts";

export async function backUpTo(dir: string, source: string | undefined, flags: HostFlags): Promise<void> {
  const { dataDir, env } = locate(source, flags);
  if (databaseIn(env) || isOnlyCache(dataDir))
    throw new Error("This agent's data is in PostgreSQL. Back it up with pg_dump.");
  await backUp(dataDir, resolve(dir));
  console.log(`Backed up to ${resolve(dir)}`);
}
