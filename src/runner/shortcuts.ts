import { realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const SEAM = "pi-web.shortcut";
const STRICT = '"use strict";';

type Import = (id: string, options?: unknown) => unknown;

/**
 * Has a transformed module look for its relative imports in the likely places before asking jiti, whose search
 * throws its way through dozens of candidates: 5 ms for each `./x.js` that means `x.ts`.
 * It relies on the names that jiti gives a module's `import` and folder.
 */
export function withShortcuts(code: string): string {
  if (!code.startsWith(STRICT)) return code;
  return `${STRICT}jitiImport=globalThis[Symbol.for("${SEAM}")](jitiImport,__dirname);${code.slice(STRICT.length)}`;
}

/** `onMissing` gets the files of which any would have satisfied an import that found none. */
export function installShortcuts(onMissing: (files: string[]) => void): void {
  const wrap =
    (load: Import, dir: string): Import =>
    (id, options) => {
      if (/^zod(\/|$)/.test(id)) return load(zodFor(id, dir), options);
      const likely = /^\.\.?\//.test(id) ? candidates(resolve(dir, id)) : [];
      const file = likely.find(isFile);
      if (!file) onMissing(likely);
      return load(file ? realpathSync.native(file) : id, options);
    };
  Object.assign(globalThis, { [Symbol.for(SEAM)]: wrap });
}

/** A folder's own zod, or else ours, so that a route can have schemas with nothing installed. */
function zodFor(id: string, dir: string): string {
  try {
    createRequire(join(dir, "any.js")).resolve(id);
    return id;
  } catch {
    return fileURLToPath(import.meta.resolve(id));
  }
}

/** In the order that jiti would try them. */
function candidates(path: string): string[] {
  if (extname(path)) return [path, path.replace(/\.([cm]?)js(x?)$/, ".$1ts$2")];
  return ["", "/index"].flatMap((base) =>
    [".js", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"].map((end) => path + base + end),
  );
}

function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}
