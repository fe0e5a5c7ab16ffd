import { existsSync, realpathSync, statSync } from "node:fs";
import { chmod, cp, lstat, mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { openDatabase } from "./sqlite-file.ts";

const ATTEMPTS = 5;

/**
 * Copies a data folder that may be in use. The database goes first, as of one moment. Transcripts only grow and
 * attachments never change, so the files that follow hold all that it names.
 */
export async function backUp(dataDir: string, target: string): Promise<void> {
  if (!existsSync(join(dataDir, "pi-web.db"))) throw new Error(`There is no data in ${dataDir}.`);
  const isThere = !!(await lstat(target).catch(() => undefined));
  if (isThere && !statSync(target, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`${target} is not a folder.`);
  if (isThere && (await readdir(target)).some((name) => name !== "lost+found"))
    throw new Error(`${target} is not empty.`);
  if (join(followed(target), "/").startsWith(join(followed(dataDir), "/")))
    throw new Error("A backup cannot lie inside the data folder.");
  // Renamed once it is whole, so that one which was cut off is never taken for a backup. A folder that is there
  // may be a link or a mount point, and is filled instead, with the database last.
  const draft = `${isThere ? join(target, "/") : target}.partial-${process.pid}`;
  await mkdir(join(draft, "sessions"), { recursive: true, mode: 0o700 });
  try {
    const database = openDatabase(join(dataDir, "pi-web.db"));
    database.exec("pragma busy_timeout = 5000");
    database.prepare("vacuum into ?").run(join(draft, "pi-web.db"));
    database.close();
    await chmod(join(draft, "pi-web.db"), 0o600);
    for (const id of await readdir(join(dataDir, "sessions")))
      await copyLive(join(dataDir, "sessions", id), join(draft, "sessions", id));
    if (!isThere) return await rename(draft, target);
    for (const name of ["sessions", "pi-web.db"]) await rename(join(draft, name), join(target, name));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** A path that need not exist yet, with its links followed. */
function followed(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(followed(dirname(path)), basename(path));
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
