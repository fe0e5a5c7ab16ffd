import { hash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire, flushCompileCache } from "node:module";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { TransformOptions, TransformResult } from "jiti";
import { collectGarbage } from "../protocol/garbage.ts";

const WARM_UP_STEPS = 12;
const SAMPLE = `import { a#, type B# } from "./a#.js";
interface C# { d?: string[] }
export const e# = a#({ f: async ({ g }: B#, h: C#) => { if (g) return [await h.d, \`\${g as number}\`]; } });
`;

/**
 * jiti's own transform behind a cache of ours. With jiti's cache we would not hear of the files that hit it,
 * and its compiler, a fifth of a runner's memory, could never be let go.
 */
export class Transpiler {
  readonly #jitiManifest = createRequire(import.meta.url).resolve("jiti/package.json");
  readonly #version = readFileSync(this.#jitiManifest, "utf8");
  #compile?: (options: TransformOptions) => TransformResult;

  constructor(private readonly cacheDir: string) {
    mkdirSync(cacheDir, { recursive: true });
  }

  transform(options: TransformOptions): TransformResult {
    const { source, ...settings } = options;
    const file = join(this.cacheDir, hash("sha1", JSON.stringify(settings)));
    const stamp = `\n//${hash("sha1", this.#version + source)}`;
    try {
      const cached = readFileSync(file, "utf8");
      if (cached.endsWith(stamp)) return { code: cached };
    } catch {}

    const result = this.#run(options);
    if (result.error) return result;
    try {
      writeFileSync(`${file}.${process.pid}`, result.code + stamp);
      renameSync(`${file}.${process.pid}`, file);
    } catch {} // An agent loads just as well without its cache.
    return result;
  }

  /** Has V8 compile the compiler, in steps so that a session that comes meanwhile waits for one at most. */
  async warmUp(isWanted: () => boolean): Promise<void> {
    const source = Array.from({ length: 8 }, (_, at) => SAMPLE.replaceAll("#", String(at))).join("");
    for (let step = 0; step < WARM_UP_STEPS && isWanted(); step++) {
      this.#run({ source, filename: "warm-up.ts", ts: true, async: true, interopDefault: true });
      await setImmediate();
    }
  }

  /** Lets go of the compiler, and gives the memory back. */
  shrink(): void {
    this.#compile = undefined;
    flushCompileCache();
    collectGarbage({ type: "major", execution: "sync", flavor: "last-resort" });
  }

  #run(options: TransformOptions): TransformResult {
    this.#compile ??= this.#loadCompiler();
    // Babel takes over the formatting of stack traces, which would also keep all of it in memory.
    const { prepareStackTrace, stackTraceLimit } = Error;
    const result = this.#compile({ ...options, source: options.source.replace(/^\uFEFF/, "") });
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
    return result;
  }

  #loadCompiler(): (options: TransformOptions) => TransformResult {
    const require = createRequire(this.#jitiManifest);
    const path = join(dirname(this.#jitiManifest), "dist", "babel.cjs");
    const compile = require(path);
    delete require.cache[path];
    return compile;
  }
}
