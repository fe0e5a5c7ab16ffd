import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openDatabase } from "./sqlite-file.ts";

const SQLITE_BUSY = 5;
const CACHE = "copies";

export interface DataDir extends Disposable {
  /** The SQLite file, made if need be. */
  database(): string;
  sessionDir(sessionId: string): string;
  /** For a session whose agent asks for a working folder of its own. */
  workDir(sessionId: string): string;
  /** Records how this host is reached, for other commands and the message that a second host gets. */
  announce(url: string, token: string): void;
}

export interface DataDirOptions {
  /** The store has all that matters, and what is here are copies. They lie apart from any SQLite data. */
  isCache?: boolean;
  workspaces?: string;
}

/** Creates the data folder for its owner alone, and holds it against other hosts until this process ends. */
export function claimDataDir(path: string, { isCache = false, workspaces }: DataDirOptions = {}): DataDir {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  if (readdirSync(path).length === 0) chmodSync(path, 0o700);
  // The folder may be one that the user shares, so what we put in it is private by itself.
  const privateFile = (name: string) => {
    const file = join(path, name);
    if (!existsSync(file)) writeFileSync(file, "", { mode: 0o600 });
    return file;
  };
  mkdirSync(join(path, "sessions"), { recursive: true, mode: 0o700 });
  const addressFile = privateFile("host.address");

  const lock = tryLock(privateFile("host.lock"), 500);
  if (!lock) {
    const address = readFileSync(addressFile, "utf8");
    throw new Error(`another pi-web is using it${address}. Stop that one, or give this one another --data-dir.`);
  }
  writeFileSync(addressFile, ` (pid ${process.pid})`);

  const sessionsDir = join(path, isCache ? CACHE : "sessions");
  if (isCache) rmSync(sessionsDir, { recursive: true, force: true });
  mkdirSync(sessionsDir, { recursive: true, mode: 0o700 });

  return {
    database: () => privateFile("pi-web.db"),
    sessionDir: (sessionId) => join(sessionsDir, sessionId),
    workDir: (sessionId) => (workspaces ? join(workspaces, sessionId) : join(path, "sessions", sessionId, "work")),
    announce(url, token) {
      writeFileSync(privateFile("host.token"), token);
      writeFileSync(addressFile, ` at ${url} (pid ${process.pid})`);
    },
    [Symbol.dispose]() {
      writeFileSync(addressFile, "");
      rmSync(join(path, "host.token"), { force: true });
      lock.close();
    },
  };
}

/** The host that holds a data folder, if one does, with its address once it listens. */
export function holderOf(path: string): { url?: string; token?: string } | undefined {
  if (!existsSync(join(path, "host.lock"))) return undefined;
  // The address alone may be that of a host long gone, and of a stranger by now.
  const lock = tryLock(join(path, "host.lock"), 0);
  lock?.close();
  if (lock) return undefined;
  const url = / at (\S+)/.exec(readFileSync(join(path, "host.address"), "utf8"))?.[1];
  return { url, token: url && readFileSync(join(path, "host.token"), "utf8") };
}

/** Whether it has only ever served a host whose data is in PostgreSQL. */
export function isOnlyCache(path: string): boolean {
  return existsSync(join(path, CACHE)) && !existsSync(join(path, "pi-web.db"));
}

/** An SQLite lock, because the system releases it when its process is killed. */
function tryLock(file: string, waitMs: number) {
  const lock = openDatabase(file);
  try {
    lock.exec(`pragma busy_timeout = ${waitMs}; pragma journal_mode = off; begin exclusive`);
    return lock;
  } catch (error) {
    lock.close();
    if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw error;
    return undefined;
  }
}
