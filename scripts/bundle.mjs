// The host and the runner are bundled with their libraries: loading those file by file costs more than pi does.
import { rmSync } from "node:fs";
import { build } from "esbuild";
import { bundleWeb } from "./bundle-web.mjs";

const shared = { bundle: true, format: "esm", target: "node22", logLevel: "warning" };
const forNode = {
  ...shared,
  platform: "node",
  splitting: true,
  external: ["jiti", "open", "pg", "undici", "ws"],
  banner: {
    js: 'import { createRequire as __require0 } from "node:module"; const require = __require0(import.meta.url);',
  },
};

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  bundleWeb(),
  build({ ...forNode, entryPoints: ["src/cli/main.ts"], outdir: "dist/cli" }),
  build({
    ...shared,
    platform: "node",
    target: "node20",
    entryPoints: ["src/testing/index.ts"],
    outfile: "dist/testing.js",
  }),
  build({ ...forNode, entryPoints: ["src/runner/main.ts"], outdir: "dist/runner" }),
  build({ ...forNode, entryPoints: ["src/runner/service/main.ts"], outdir: "dist/service" }),
  build({
    ...shared,
    platform: "neutral",
    entryPoints: { kit: "src/kit/index.ts", "extension-sdk": "src/kit/extension-sdk.ts" },
    outdir: "dist",
  }),
]);
