import { once } from "node:events";
import { statSync } from "node:fs";
import { basename, join, relative, resolve, sep } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { ENTRY_NAMES } from "./entry.ts";
import { isInside } from "./paths.ts";

const CODE = /\.[cm]?[jt]sx?$/;
const ROOT_FILES = [
  ".pizzapi",
  ".pizzapi/config.json",
  ...ENTRY_NAMES,
  "package.json",
  "tsconfig.json",
  "AGENTS.md",
  "CLAUDE.md",
  ".env",
  ".env.local",
];
const PI_RESOURCE =
  /^\.pi\/(settings\.json|mcp\.json|(APPEND_)?SYSTEM\.md|(skills|prompts)\/.*\.md|extensions\/.*\.[cm]?[jt]s)$/;

/** Longer than chokidar takes to start watching a file. */
const RECHECK_AFTER_MS = 300;

export interface WatchOptions {
  dir: string;
  /** False for a folder with no entry, whose code is what the agent works on rather than what it is. */
  hasCode: boolean;
  /** More folders of code, in which JSON counts too. */
  extraDirs: readonly string[];
  files: readonly string[];
  ignoredDir: string;
  onChange(file: string): void;
  onError(error: unknown): void;
}

/** Reports changes to one agent's code and resources, and to whatever it has been seen to import. */
export class AgentWatcher implements AsyncDisposable {
  readonly ready: Promise<unknown>;
  readonly #tree: FSWatcher;
  readonly #loose: FSWatcher;
  readonly #imported = new Set<string>();
  readonly #versions = new Map<string, string>();

  constructor(private readonly options: WatchOptions) {
    const ignored = (path: string) => this.#isIgnored(resolve(path));
    const settings = { ignoreInitial: true, atomic: false, ignorePermissionErrors: true };
    this.#tree = this.#listen(watch([options.dir, ...options.extraDirs], { ...settings, ignored }));
    this.#loose = this.#listen(watch([], { ...settings, depth: 0 }));
    this.ready = once(this.#tree, "ready").catch(() => {});
    this.addFiles(options.files);
  }

  addFiles(files: readonly string[]): void {
    const added = files.filter((file) => !this.#imported.has(file));
    for (const file of added) this.#imported.add(file);
    const loose = added.filter((file) => !isInside(file, this.options.dir) || this.#isIgnored(file));
    if (loose.length === 0) return;
    for (const file of loose) this.#versions.set(file, versionOf(file));
    this.#loose.add(loose);
    setTimeout(() => {
      for (const file of loose) if (!this.#loose.closed) this.#check(file);
    }, RECHECK_AFTER_MS).unref();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([this.#tree.close(), this.#loose.close()]);
  }

  /** Raw events come in the tick of the save, ahead of a request made just after it; chokidar's own come later. */
  #listen(watcher: FSWatcher): FSWatcher {
    return watcher
      .on("raw", (_event, name, details) => {
        const { watchedPath } = details as { watchedPath?: string };
        if (!name || !watchedPath) return;
        const isFileWatch = basename(watchedPath) === name && this.#matters(resolve(watchedPath));
        this.#check(isFileWatch ? resolve(watchedPath) : resolve(watchedPath, name));
      })
      .on("all", (_event, path) => this.#check(resolve(path)))
      .on("error", this.options.onError);
  }

  /** One save makes several events, and must make one change. */
  #check(file: string): void {
    if (!this.#matters(file)) return;
    const version = versionOf(file);
    if (this.#versions.get(file) === version) return;
    this.#versions.set(file, version);
    this.options.onChange(file);
  }

  #matters(file: string): boolean {
    if (this.#imported.has(file)) return true;
    if (this.#isIgnored(file)) return false;
    const { dir, extraDirs, hasCode } = this.options;
    if (extraDirs.some((extra) => isInside(file, extra))) return CODE.test(file) || file.endsWith(".json");
    const path = relative(dir, file).replaceAll(sep, "/");
    return ROOT_FILES.includes(path) || PI_RESOURCE.test(path) || (hasCode && CODE.test(path));
  }

  #isIgnored(path: string): boolean {
    const { dir, extraDirs, hasCode, ignoredDir } = this.options;
    const root = [...extraDirs, dir].find((candidate) => isInside(path, candidate));
    if (root === undefined || (isInside(path, ignoredDir) && !isInside(root, ignoredDir))) return true;
    const parts = path === root ? [] : relative(root, path).split(sep);
    if (parts.length === 0 || ROOT_FILES.includes(parts.join("/"))) return false;
    const inPi = parts[0] === ".pi";
    if (inPi ? ["npm", "git"].some((name) => isInside(path, join(root, ".pi", name))) : root === dir && !hasCode)
      return true;
    return parts.slice(inPi ? 1 : 0).some((part) => part === "node_modules" || part.startsWith("."));
  }
}

function versionOf(file: string): string {
  try {
    const { ino, size, mtimeMs } = statSync(file);
    return `${ino} ${size} ${mtimeMs}`;
  } catch {
    return "missing";
  }
}
