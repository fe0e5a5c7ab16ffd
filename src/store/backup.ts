import { existsSync } from "node:fs";
import { chmod, cp, lstat, mkdir, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { openDatabase } from "./sqlite.ts";

const ATTEMPTS = 5;

/**
 * Copies a data folder that may be in use. The database goes first, as of one moment. Transcripts only grow and
 * attachments never change, so the files that follow hold all that it names.
 */
export async function backUp(dataDir: string, target: string): Promise<void> {
  if (!existsSync(join(dataDir, "pi-web.db"))) throw new Error(`There is no data in ${dataDir}.`);
  if (existsSync(target) && (await readdir(target)).length > 0) throw new Error(`${target} is not empty.`);
  if (join(target, "/").startsWith(join(dataDir, "/"))) throw new Error("A backup cannot lie inside the data folder.");
  // Renamed once it is whole, so that one which was cut off is never taken for a backup.
  const draft = `${target}.partial-${process.pid}`;
  await mkdir(join(draft, "sessions"), { recursive: true, mode: 0o700 });
  try {
    const database = openDatabase(join(dataDir, "pi-web.db"));
    database.exec("pragma busy_timeout = 5000");
    database.prepare("vacuum into ?").run(join(draft, "pi-web.db"));
    database.close();
    await chmod(join(draft, "pi-web.db"), 0o600);
    for (const id of await readdir(join(dataDir, "sessions")))
      await copyLive(join(dataDir, "sessions", id), join(draft, "sessions", id));
    await rename(draft, target);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** Files may vanish meanwhile, and a working folder may hold sockets and pipes. */
async function copyLive(from: string, to: string): Promise<void> {
  const filter = async (path: string) => {
    const stats = await lstat(path).catch(() => undefined);
    return !!stats && (stats.isFile() || stats.isDirectory() || stats.isSymbolicLink());
  };
  for (let attempt = 1; ; attempt++) {
    try {
      return await cp(from, to, { recursive: true, verbatimSymlinks: true, filter });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT" || attempt === ATTEMPTS) throw error;
      await rm(to, { recursive: true, force: true });
    }
  }
}
