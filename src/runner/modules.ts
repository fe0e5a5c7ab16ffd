import { registerHooks } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { createJiti, type Jiti, type JitiOptions } from "jiti";
import * as kit from "../kit/index.ts";
import { messageOf } from "../protocol/errors.ts";
import { ai, jitiLoaderUrl, pi, piModules } from "./pi.ts";
import { installShortcuts, withShortcuts } from "./shortcuts.ts";
import type { Transpiler } from "./transpiler.ts";

const KIT_NAMES = [
  "pi-web-runner/kit",
  "@blksails/pi-web-agent-kit",
  "@blksails/pi-web-tool-kit",
  "@blksails/pi-web-tool-kit/runtime",
  "@blksails/pi-web-logger",
];

/** What an agent can import with nothing installed. These win over any copy that its folder has. */
const PROVIDED: Record<string, object> = {
  ...piModules,
  "@earendil-works/pi-coding-agent": { ...pi, Type: ai.Type },
  ...Object.fromEntries(KIT_NAMES.map((name) => [name, kit])),
};

const SCHEME = "pi-web:";
const EXTENSION_LOADER = "extension-loader";
const TABLE = Symbol.for("pi-web.modules");

export interface ModuleEvents {
  /** A file of the user's is being loaded, or would be if it existed. */
  onFile(file: string): void;
  warn(message: string): void;
  /** Loads the extension in `file` for pi, which `load` does without this. */
  onExtension(file: string, load: () => Promise<unknown>): Promise<unknown>;
}

/** Loads the user's code through jiti. Whatever jiti hands to Node or pi loads itself gets the same imports. */
export class Modules {
  /** Every file of the user's that has been loaded, in order. */
  readonly files = new Set<string>();

  constructor(
    private readonly transpiler: Transpiler,
    private readonly events: ModuleEvents,
  ) {
    const extensionLoader = {
      createJiti: () => ({
        import: (file: string) =>
          events.onExtension(file, () => this.#jiti(file, false).import(file, { default: true })),
      }),
    };
    installShortcuts((missing) => {
      for (const file of missing) events.onFile(file);
    });
    this.#hookNode({ ...PROVIDED, [EXTENSION_LOADER]: extensionLoader });
  }

  import(file: string): Promise<unknown> {
    return this.#jiti(file, true).import(file);
  }

  /** Extensions skip the module cache, as in pi, so that `/reload` reads them again. */
  #jiti(file: string, moduleCache: boolean): Jiti {
    this.#record(file);
    const options: JitiOptions = {
      moduleCache,
      fsCache: false,
      virtualModules: PROVIDED,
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
        this.events.warn(`The paths in the tsconfig.json of ${file} are ignored: ${messageOf(error)}`);
      return createJiti(file, options);
    }
  }

  #hookNode(table: Record<string, object>): void {
    Object.assign(globalThis, { [TABLE]: table });
    const jitiUrl = import.meta.resolve("jiti");
    const isUsers = (url = "") => url === jitiUrl || (url.startsWith("file:") && this.files.has(fileURLToPath(url)));
    registerHooks({
      resolve: (specifier, context, next) => {
        if (Object.hasOwn(PROVIDED, specifier)) return { url: SCHEME + specifier, shortCircuit: true };
        const resolved = next(specifier, context);
        if (resolved.url === jitiLoaderUrl) return { url: SCHEME + EXTENSION_LOADER, shortCircuit: true };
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
    this.events.onFile(file);
  }
}
