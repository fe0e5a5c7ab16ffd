import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { newMachine, PI_WEB, ROOT, writeFiles } from "./support/index.ts";

const pages = [
  "README.md",
  "examples/README.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const read = (page) => readFileSync(join(ROOT, page), "utf8");

function samples(language) {
  const fenced = new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, "gm");
  return pages.flatMap((page) =>
    [...read(page).matchAll(fenced)].map(([, code], at) => ({ name: `${page.replace(/\W/g, "-")}-${at}`, code })),
  );
}

test("the TypeScript of the docs and the examples has no type error", async () => {
  const machine = await newMachine();
  const { cwd } = machine;
  const files = Object.fromEntries(samples("ts").map(({ name, code }) => [`${name}.ts`, code]));
  expect(Object.keys(files).length).toBeGreaterThan(8);
  writeFiles(cwd, {
    ...files,
    "package.json": { type: "module" },
    "tsconfig.json": { extends: "pi-web-runner/tsconfig", include: ["**/*", "examples/*/.pizzapi/**/*"] },
  });
  cpSync(join(ROOT, "examples"), join(cwd, "examples"), { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/pi-web-runner"));
  for (const name of ["ai", "@ai-sdk", "openai"])
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  expect(await machine.run([process.execPath, join(ROOT, "node_modules/typescript/bin/tsc")]).exited).toMatchObject({
    stdout: "",
    exitCode: 0,
  });
});

test("the curl lines of the docs work on the README's agent", async () => {
  const machine = await newMachine();
  const agent = samples("ts")[0].code.replace(
    "routes:",
    'subscriptions: [{ name: "activity", on: "webhook", secretEnv: "SECRET" }], routes:',
  );
  machine.env.SECRET = "a secret";
  const host = await machine.serve(undefined, {
    source: writeFiles(join(machine.cwd, "my-agent"), { "index.ts": agent }),
  });
  const bin = writeFiles(join(machine.root, "bin"), { "pi-web": `#!/bin/sh\nexec "${PI_WEB.join('" "')}" "$@"\n` });
  chmodSync(join(bin, "pi-web"), 0o755);
  writeFiles(machine.cwd, { "report.pdf": "%PDF" });
  const scripts = samples("sh").filter(({ code }) => code.includes("curl"));
  expect(scripts.length).toBeGreaterThan(5);
  for (const { name, code } of scripts) {
    const script = `set -e; exec </dev/null; curl() { command curl -sS --fail-with-body "$@"; }\n${code.replaceAll("localhost:3000", host.url)}`;
    const { exitCode, output } = await machine.run(["bash", "-c", script], {
      env: { PATH: `${bin}:${machine.env.PATH}` },
    }).exited;
    expect(exitCode, `${name}: ${output}`).toBe(0);
  }
});

test("their JSON parses, and their links lead somewhere", () => {
  for (const { code } of samples("json")) expect(JSON.parse(code)).toBeTypeOf("object");
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
