import { registerHooks } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { createJiti, type Jiti, type JitiOptions } from "jiti";
import { createLogger } from "../kit/logger.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Channel } from "./channel.ts";
import { installShortcuts, withShortcuts } from "./shortcuts.ts";
import type { Transpiler } from "./transpiler.ts";

const SCHEME = "pi-web:";
const EXTENSION_LOADER = "extension-loader";
const TABLE = Symbol.for("pi-web.modules");

/** Where pi's extension loader gets jiti, and what loads an extension in its place, given the usual way. */
export interface ExtensionLoading {
  loaderUrl: string;
  load(file: string, usual: () => Promise<unknown>): Promise<unknown>;
}

/** Loads the user's code through jiti. Whatever jiti hands to Node or pi loads itself gets the same imports. */
export class Modules {
  /** Every file of the user's that has been loaded, in order. */
  readonly files = new Set<string>();

  readonly #unreported: string[] = [];

  /** `provided` can be imported by name. The host hears of each file that is loaded, or would be if it existed. */
  constructor(
    private readonly transpiler: Transpiler,
    private readonly provided: Record<string, object>,
    private readonly channel: Channel,
    private readonly extensions?: ExtensionLoading,
  ) {
    const extensionLoader = {
      createJiti: () => ({
        import: (file: string) => extensions?.load(file, () => this.#jiti(file, false).import(file, { default: true })),
      }),
    };
    installShortcuts((missing) => {
      for (const file of missing) this.#report(file);
    });
    this.#hookNode({ ...provided, [EXTENSION_LOADER]: extensionLoader });
  }

  import(file: string, { afresh = false } = {}): Promise<unknown> {
    return this.#jiti(file, !afresh).import(file);
  }

  /** Extensions skip the module cache, as in pi, so that `/reload` reads them again. */
  #jiti(file: string, moduleCache: boolean): Jiti {
    this.#record(file);
    const options: JitiOptions = {
      moduleCache,
      fsCache: false,
      virtualModules: this.provided,
      transform: (options) => {
        if (options.filename) this.#record(options.filename);
        const result = this.transpiler.transform(options);
        return { ...result, code: withShortcuts(result.code) };
      },
    };
    try {
      return createJiti(file, { ...options, tsconfigPaths: true });
    } catch (error) {
      // It often extends a package that is not installed, and most code needs nothing from it.
      if (!file.includes("node_modules"))
        createLogger({ namespace: "runner" }).warn(
          `The paths in the tsconfig.json of ${file} are ignored: ${messageOf(error)}`,
        );
      return createJiti(file, options);
    }
  }

  #hookNode(table: Record<string, object>): void {
    Object.assign(globalThis, { [TABLE]: table });
    const jitiUrl = import.meta.resolve("jiti");
    const isUsers = (url = "") => url === jitiUrl || (url.startsWith("file:") && this.files.has(fileURLToPath(url)));
    registerHooks({
      resolve: (specifier, context, next) => {
        if (Object.hasOwn(this.provided, specifier)) return { url: SCHEME + specifier, shortCircuit: true };
        const resolved = next(specifier, context);
        if (resolved.url === this.extensions?.loaderUrl) return { url: SCHEME + EXTENSION_LOADER, shortCircuit: true };
        if (resolved.url.startsWith("file:") && isUsers(context.parentURL)) this.#record(fileURLToPath(resolved.url));
        return resolved;
      },
      load(url, context, next) {
        if (!url.startsWith(SCHEME)) return next(url, context);
        const name = url.slice(SCHEME.length);
        const names = Object.keys(table[name] ?? {}).filter((key) => key !== "default");
        const source = `const module = globalThis[Symbol.for("${TABLE.description}")][${JSON.stringify(name)}];
          const { ${names.map((key, at) => `${key}: _${at}`)} } = module;
          export { ${names.map((key, at) => `_${at} as ${key}`)} };
          export default module.default ?? module;`;
        return { format: "module", source, shortCircuit: true };
      },
    });
  }

  #record(path: string): void {
    // jiti writes Windows paths with forward slashes.
    const file = fileURLToPath(pathToFileURL(path));
    if (this.files.has(file)) return;
    this.files.add(file);
    this.#report(file);
  }

  #report(file: string): void {
    const files = this.#unreported;
    if (files.push(file) === 1) this.channel.owe(() => this.channel.notify("imports", { files: files.splice(0) }));
  }
}
