import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join, relative, resolve } from "node:path";
import manifest from "../../package.json" with { type: "json" };

/** What a folder may have and still count as empty. An npm project that has just installed pi-web does. */
const HARMLESS = /^(\..*|README.*|LICEN[CS]E.*|node_modules|package(-lock)?\.json|.*\.tgz)$/i;

const TEST = `import assert from "node:assert/strict";
import { test } from "node:test";
import { startAgent } from "pi-web-runner/testing";

test("the agent answers", async (t) => {
  const agent = await startAgent(new URL(".", import.meta.url));
  t.after(() => agent.stop());

  agent.model.script.push("Hello!");
  assert.equal((await agent.ask("Hi")).text, "Hello!");
});
`;

/** Copies an example into `dir`, and adds what an editor, `tsc` and `npm test` need. It overwrites nothing. */
export function init(dir: string, template: string, root: string): void {
  const examples = readdirSync(join(root, "examples")).filter((name) => !name.includes("."));
  if (!examples.includes(template))
    throw new Error(`There is no example "${template}". There are: ${examples.join(", ")}.`);
  const target = resolve(dir);
  const example = join(root, "examples", template);
  mkdirSync(target, { recursive: true });
  const inTheWay = readdirSync(target).find(
    (name) => !HARMLESS.test(name) || (name !== "package.json" && existsSync(join(example, name))),
  );
  if (inTheWay) throw new Error(`${target} already has ${inTheWay}. Name a new folder: pi-web init my-agent`);

  const packageJson = (folder: string) => {
    const file = join(folder, "package.json");
    return existsSync(file) ? JSON.parse(new TextDecoder().decode(readFileSync(file))) : {};
  };
  const found = packageJson(target);
  const isInstalled = canImportUs(target);
  const write = (name: string, content: string | object) =>
    writeFileSync(join(target, name), typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`);
  cpSync(example, target, { recursive: true });
  write("package.json", {
    ...packageJson(example),
    name:
      basename(target)
        .toLowerCase()
        .replace(/[^a-z0-9.-]+/g, "-")
        .replace(/^[.-]+/, "") || "agent",
    private: true,
    ...found,
    type: "module",
    scripts: {
      start: "pi-web . --watch",
      check: "tsc && pi-web check",
      ...found.scripts,
      test: /no test specified|^$/.test(found.scripts?.test ?? "") ? "node --test" : found.scripts.test,
    },
    devDependencies: {
      ...(!isInstalled && { [manifest.name]: `file:${root}` }),
      typescript: manifest.devDependencies.typescript,
      ...found.devDependencies,
    },
  });
  write("tsconfig.json", {
    extends: `${manifest.name}/tsconfig`,
    include: ["**/*", ".pi/extensions/**/*", ".pizzapi/**/*"],
  });
  if (!existsSync(join(target, "agent.test.mjs"))) write("agent.test.mjs", TEST);
  if (!existsSync(join(target, ".gitignore"))) write(".gitignore", "node_modules/\n.env\n.env.local\n");
  // As `npm install` would link it, so that types and tests work at once, and offline.
  if (!isInstalled) {
    mkdirSync(join(target, "node_modules"), { recursive: true });
    symlinkSync(root, join(target, "node_modules", manifest.name), "junction");
  }

  const path = relative(process.cwd(), target);
  const next = [
    ...(path ? [`cd ${/^[\w./-]+$/.test(path) ? path : JSON.stringify(path)}`] : []),
    "npm install        # for TypeScript, which npm run check needs",
    "npm test",
    "pi-web --watch     # with no model yet, add --stub",
  ];
  console.log(
    `Made an agent from the ${template} example. Edit index.ts, and:\n\n${next.map((line) => `  ${line}`).join("\n")}`,
  );
}

function canImportUs(dir: string): boolean {
  try {
    return !!createRequire(join(dir, "any.js")).resolve(`${manifest.name}/package.json`);
  } catch {
    return false;
  }
}
