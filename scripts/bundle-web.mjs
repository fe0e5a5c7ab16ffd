import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const shared = {
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome120", "safari17", "firefox128"],
  logLevel: "warning",
};

/** Every icon's shape by name, as data. Importing Lucide's own list would put all of it in the first script. */
const lucideShapes = {
  name: "lucide-shapes",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^lucide:shapes$/ }, ({ path }) => ({ path, namespace: "lucide" }));
    onLoad({ filter: /./, namespace: "lucide" }, async () => {
      const { default: imports } = await import("lucide-react/dynamicIconImports.mjs");
      const shapes = {};
      for (const [name, load] of Object.entries(imports))
        shapes[name] = (await load()).__iconData.node.map(([tag, { key: _, ...attributes }]) => [tag, attributes]);
      return { contents: `export default JSON.parse(${JSON.stringify(JSON.stringify(shapes))});` };
    });
  },
};

/** Builds the browser app into dist/web, with every asset named for its content and compressed ahead of time. */
export async function bundleWeb() {
  const assets = { ...shared, outdir: "dist/web/assets", entryNames: "[name]-[hash]", write: false };
  const [worker] = (await build({ ...assets, entryPoints: ["src/web/content/highlight-worker.ts"] })).outputFiles;
  const { outputFiles, metafile } = await build({
    ...assets,
    entryPoints: ["src/web/main.tsx"],
    define: { HIGHLIGHT_WORKER: JSON.stringify(basename(worker.path)) },
    splitting: true,
    plugins: [lucideShapes],
    metafile: true,
  });
  mkdirSync("dist/web/assets", { recursive: true });
  for (const { path, contents } of [worker, ...outputFiles]) {
    writeFileSync(path, contents);
    writeFileSync(`${path}.gz`, gzipSync(contents, { level: 9 }));
  }

  const [script, { cssBundle, imports }] = Object.entries(metafile.outputs).find(
    ([, { entryPoint }]) => entryPoint === "src/web/main.tsx",
  );
  const url = (path) => `/assets/${basename(path)}`;
  const tags = [
    `<link rel="stylesheet" href="${url(cssBundle)}">`,
    ...imports
      .filter(({ kind }) => kind === "import-statement")
      .map(({ path }) => `<link rel="modulepreload" href="${url(path)}">`),
    `<script type="module" src="${url(script)}"></script>`,
  ];
  writeFileSync(
    "dist/web/index.html",
    readFileSync("src/web/index.html", "utf8").replace("</head>", `${tags.join("")}</head>`),
  );
  await build({ ...shared, entryPoints: ["src/web/panel/client.ts"], outfile: "dist/web/pi-web.js" });
}
