import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, realpath, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ExecaError, execa } from "execa";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { readManifest } from "./entry.ts";
import type { GitSource } from "./source.ts";

const TIMEOUT_MS = 120_000;

export interface ClonesOptions {
  dir: string;
  env: Record<string, string>;
  warn(message: string): void;
}

/** Keeps a checkout of each git source, and brings it up to date whenever a session is made from it. */
export class Clones {
  readonly #updates = new Map<string, Promise<string>>();

  constructor(private readonly options: ClonesOptions) {}

  /** Returns the checkout's folder. */
  update(source: GitSource): Promise<string> {
    const update =
      this.#updates.get(source.name) ?? this.#update(source).finally(() => this.#updates.delete(source.name));
    this.#updates.set(source.name, update);
    return update;
  }

  async #update(source: GitSource): Promise<string> {
    const safe = (text: string) =>
      text
        .replace(/[^\w.-]+/g, "-")
        .replace(/^[.-]+/, "")
        .slice(0, 80);
    const name = `${safe(source.url.pathname)}@${safe(source.ref)}-${hash("sha1", source.name).slice(0, 8)}`;
    const dir = join(this.options.dir, safe(source.url.host), name);
    const isNew = !existsSync(dir);
    try {
      const changed = isNew ? await this.#clone(source, dir) : await this.#checkOut(source, dir);
      if (changed || !existsSync(join(dir, "node_modules"))) await this.#install(dir);
    } catch (error) {
      const cause = describe(error, source);
      if (!existsSync(dir)) throw new PiWebError("SOURCE_NOT_FOUND", `Cannot clone ${source.name}: ${cause}`);
      this.options.warn(`Could not bring ${source.name} up to date, so it runs as it is in ${dir}: ${cause}`);
    }
    return realpath(dir);
  }

  /** Works beside `dir` and renames, so that a clone that was cut off is never taken for a whole one. */
  async #clone(source: GitSource, dir: string): Promise<boolean> {
    await mkdir(dirname(dir), { recursive: true, mode: 0o700 });
    const scratch = await mkdtemp(`${dir}.`);
    try {
      await this.#run(scratch, "git", "init", "--quiet");
      await this.#checkOut(source, scratch);
      await rename(scratch, dir);
      return true;
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  /** Sessions work in the checkout, and git refuses rather than overwrite what they changed there. */
  async #checkOut({ url, ref }: GitSource, dir: string): Promise<boolean> {
    const head = () => this.#run(dir, "git", "rev-parse", "HEAD").catch(() => undefined);
    const before = await head();
    await this.#run(dir, "git", "fetch", "--quiet", "--no-tags", "--", url.href, ref);
    await this.#run(dir, "git", "checkout", "--quiet", "--detach", "FETCH_HEAD");
    return before !== (await head());
  }

  async #install(dir: string): Promise<void> {
    if (Object.keys(readManifest(dir).dependencies ?? {}).length === 0) return;
    await this.#run(dir, "npm", "install", "--omit=dev", "--ignore-scripts", "--no-save", "--no-audit", "--no-fund");
  }

  async #run(cwd: string, file: string, ...args: string[]): Promise<string> {
    const env = { GIT_SSH_COMMAND: "ssh -o BatchMode=yes", ...this.options.env, GIT_TERMINAL_PROMPT: "0" };
    // Past its timeout execa still waits for the pipes, which a child such as ssh would keep open.
    const limit = { timeout: TIMEOUT_MS, killDescendants: true };
    return (await execa(file, args, { cwd, env, extendEnv: false, stdin: "ignore", ...limit })).stdout;
  }
}

function describe(error: unknown, { url, name }: GitSource): string {
  const text = (error instanceof ExecaError && String(error.stderr ?? "").trim()) || messageOf(error);
  return text.replaceAll(url.href, name).replace(/\/\/[^/\s]*@/g, "//");
}
