// The body of every npm script: get a recent Node, install what is missing, then run the task.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { launch } from "../bin/launcher.mjs";

const [task, ...args] = process.argv.slice(2);

const tasks = {
  build,
  lint: () => runTool("@biomejs/biome", "biome", "check", "--error-on-warnings", ...args),
  typecheck() {
    for (const project of [".", "src/web"]) runTool("typescript", "tsc", "-p", project, ...args);
  },
  async test() {
    await build();
    runTool("vitest", "vitest", "run", ...args);
  },
  async bench() {
    await build();
    await import("../bench/main.mjs");
  },
  async chaos() {
    await build();
    await import("../test/chaos/main.ts");
  },
  async start() {
    await build();
    process.argv.splice(2, Infinity, "examples/agent-routes-demo", "--watch", "--stub-if-no-model", ...args);
    await import("../bin/pi-web.mjs");
  },
};

await launch(async () => {
  process.chdir(fileURLToPath(new URL("..", import.meta.url)));
  // npm also runs `prepare` in an installed copy that a project links to, which has nothing to build.
  if (task === "build" && !existsSync("src")) return;
  // Tests of the launcher need the Node that the user really has.
  process.env.PI_WEB_SYSTEM_NODE ??= process.env.npm_node_execpath ?? process.execPath;
  if (!isInstalled()) install();
  await tasks[task]();
});

async function build() {
  await import("./bundle.mjs");
  runTool("typescript", "tsc", "-p", "tsconfig.kit.json");
}

function isInstalled() {
  const record = "node_modules/.package-lock.json";
  if (!existsSync("node_modules/esbuild")) return false;
  // npm runs `prepare` in the middle of its own install, which a second one would tear up.
  if (process.env.npm_lifecycle_event === "prepare") return true;
  return existsSync(record) && statSync(record).mtimeMs >= statSync("package-lock.json").mtimeMs - 2000;
}

/** The flags undo what `npm install -g`, `--omit=dev` and `npm pack --dry-run` hand down to `prepare`. */
function install() {
  const flags = ["--global=false", "--prefix=.", "--include=dev", "--dry-run=false", "--ignore-scripts"];
  run(process.env.npm_execpath, "ci", ...flags, "--no-audit", "--no-fund", "--loglevel=error");
}

function runTool(packageName, bin, ...toolArgs) {
  const manifest = JSON.parse(readFileSync(`node_modules/${packageName}/package.json`, "utf8"));
  run(`node_modules/${packageName}/${manifest.bin[bin]}`, ...toolArgs);
}

function run(...nodeArgs) {
  const env = { ...process.env, PATH: dirname(process.execPath) + delimiter + process.env.PATH };
  // `npm pack` prints its result on stdout, where ours would get in the way.
  const stdout = process.env.npm_lifecycle_event === "prepare" ? 2 : 1;
  const { status } = spawnSync(process.execPath, nodeArgs, { stdio: [0, stdout, 2], env });
  if (status !== 0) process.exit(status ?? 1);
}
