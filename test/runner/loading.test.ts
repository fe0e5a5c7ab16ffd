import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { agentWith, refusal, serveForAll, writeFiles } from "../support/index.ts";

const shared = serveForAll("export default {};", { env: { PI_WEB_READY_TIMEOUT_MS: "8000" } });
let count = 0;
const folder = (files) =>
  writeFiles(
    join(shared.machine.root, `agent ${++count} é`),
    typeof files === "string" ? { "index.ts": files } : files,
  );
const loadedValue = async (files) => (await shared.host.create({ source: folder(files) })).route("value");
const route = (value) => `routes: [{ name: "value", handler: () => ${value} }]`;

describe("an agent loads", () => {
  test.each([
    ["from index.js as CommonJS", { "index.js": `module.exports = { ${route(1)} };` }],
    [
      "from index.js as an ES module",
      { "package.json": { type: "module" }, "index.js": `export default { ${route(1)} };` },
    ],
    ["from index.mjs", { "index.mjs": `export default async () => ({ ${route(1)} });` }],
    [
      "from the entry in a package.json with a BOM",
      { "package.json": '\uFEFF{"pi-web":{"entry":"src/a.ts"}}\r\n', "src/a.ts": `export default { ${route(1)} };` },
    ],
    [
      "as an ES module whose package.json has a BOM",
      { "package.json": '\uFEFF{"type":"module"}', "index.js": `export default { ${route(1)} };` },
    ],
    [
      "with a BOM, a shebang and CRLF",
      { "index.ts": `\uFEFF#!/usr/bin/env node\r\nconst one: number = 1;\r\nexport default { ${route("one")} };\r\n` },
    ],
    [
      "with a tsconfig.json that extends what is not there",
      { "tsconfig.json": { extends: "@tsconfig/gone" }, "index.ts": `export default { ${route(1)} };` },
    ],
    ["with top-level await", `const one = await Promise.resolve(1); export default { ${route("one")} };`],
    [
      "with a default export that is passed on",
      { "index.ts": 'export { default } from "./a.js";', "a.ts": `export default { ${route(1)} };` },
    ],
    [
      "with tsconfig paths",
      {
        "tsconfig.json": '\uFEFF{ // comment\n "compilerOptions": { "paths": { "@/*": ["./src/*"], } } }',
        "src/lib.ts": "export const one: number = 1;",
        "index.ts": `import { one } from "@/lib"; export default { ${route("one")} };`,
      },
    ],
    [
      "with every form of relative import",
      {
        "a.ts": "export const a = 1;",
        "b/index.ts": "export const b = 1;",
        "c.test.ts": "export const c = 1;",
        "d.json": '\uFEFF{"d":1}',
        "e.js": "exports.e = 1;",
        "e.ts": "export const e = 2;",
        "index.ts": `import { a } from "./a"; import { b } from "./b"; import { c } from "./c.test"; import data from "./d.json";
          import { e } from "./e.js"; export default { ${route("a * b * c * data.d * e")} };`,
      },
    ],
  ])("%s", async (_name, files) => {
    expect(await loadedValue(files)).toBe(1);
  });

  test("a module that is reached by two paths once", async () => {
    const dir = folder({
      "real/once.ts": "globalThis.loads = (globalThis.loads ?? 0) + 1; export {};",
      "index.ts": `import "./real/once.ts"; import "./link/once.ts"; export default { ${route("globalThis.loads")} };`,
    });
    symlinkSync(join(dir, "real"), join(dir, "link"));
    expect(await (await shared.host.create({ source: dir })).route("value")).toBe(1);
  });

  test("from a file named as the source", async () => {
    const source = join(folder({ "other.ts": `export default { ${route(1)} };` }), "other.ts");
    expect(await (await shared.host.create({ source })).route("value")).toBe(1);
  });

  test("the runner's own pi and kit, by every name and through every loader, whatever its folder has installed", async () => {
    const imports = `import * as pi from "@earendil-works/pi-coding-agent"; import { Type } from "@earendil-works/pi-ai";
      import { defineAgent } from "@blksails/pi-web-agent-kit"; import { getSessionState } from "@blksails/pi-web-tool-kit";
      const seen = [pi.AgentSession, pi.Type, Type, defineAgent, getSessionState];`;
    const old = "node_modules/@earendil-works/pi-coding-agent";
    const files = {
      [`${old}/package.json`]: { version: "0.1.0", main: "index.js" },
      [`${old}/index.js`]: 'throw new Error("the old pi was loaded");',
      "node_modules/esm/package.json": { type: "module", main: "index.js" },
      "node_modules/esm/index.js": `${imports} export { seen };`,
      "node_modules/cjs/index.js": 'exports.AgentSession = require("@earendil-works/pi-coding-agent").AgentSession;',
      "native.mjs": `${imports} export { seen };`,
      ".pi/extensions/probe.ts": `${imports} export default () => { globalThis.fromExtension = seen; };`,
      "index.ts": `${imports} import * as esm from "esm"; import * as native from "./native.mjs"; import cjs from "cjs";
        import * as typebox from "typebox"; import "@earendil-works/pi-ai/compat";
        const same = (other) => other.every((item, at) => item !== undefined && item === seen[at]);
        export default { ${route("[pi.VERSION, [esm.seen, native.seen, fromExtension, [cjs.AgentSession]].map(same), typebox.Type.String === Type.String]")} };`,
    };
    const session = await shared.host.create({ source: folder(files), trust: true });
    expect(await session.route("value")).toEqual(["1.11.0", [true, true, true, true], true]);
  });

  test("with a warning for each unknown field, naming the nearest known one", async () => {
    const source = folder(
      'export default { systemPromt: "x", routes: [{ name: "a", method: ["POST"], handler() {} }] };',
    );
    const log = await (await shared.host.create({ source })).log();
    expect(log).toContain('Unknown field "systemPromt" is ignored. Did you mean "systemPrompt"?');
    expect(log).toContain('Unknown field "routes[0].method" is ignored. Did you mean "methods"?');
  });
});

describe("a broken agent is refused with file, line and cause", () => {
  test.each([
    ["a syntax error", "const a = 1;\nconst b = ;\nexport default {};", "index.ts", 2, "Unexpected token"],
    [
      "a throw in an import",
      { "index.ts": 'import "./lib.js";\nexport default {};', "lib.ts": 'type A = 1;\n\nthrow new Error("boom");' },
      "lib.ts",
      3,
      "boom",
    ],
    [
      "a syntax error in a native module",
      { "index.ts": 'import "./lib.mjs";\nexport default {};', "lib.mjs": "\nexport const = 1;" },
      "lib.mjs",
      2,
      "Unexpected token",
    ],
    ["a missing import", '\nimport "./nope.js";\nexport default {};', "index.ts", 2, "Cannot find module './nope.js'"],
    ["a missing package", '\n\nimport "left-out";\nexport default {};', "index.ts", 3, "Cannot find module 'left-out'"],
    ["a throwing factory", 'export default () => {\n  throw new Error("no key");\n};', "index.ts", 2, "no key"],
    [
      "a bad route name",
      'export default { routes: [\n{ name: "a", handler() {} },\n{ name: "Ping", handler() {} }] };',
      "index.ts",
      3,
      'routes[1].name "Ping" must be lowercase letters, digits and hyphens',
    ],
    [
      "a repeated route name",
      agentWith({ a: "() => 1" }).replace("routes: [", 'routes: [{ name: "a", handler() {} }, '),
      "index.ts",
      4,
      'routes[1].name "a" is used twice',
    ],
    [
      "a bad method",
      'export default { routes: [{ name: "a",\nmethods: ["PUT"], handler() {} }] };',
      "index.ts",
      2,
      'routes[0].methods[0] "PUT" must be one of GET, POST',
    ],
    ["a field of the wrong type", "export default {\n  tools: 1 };", "index.ts", 2, "tools must be an array"],
    [
      "an unknown model",
      'export default {\nmodel: { provider: "scripted", modelId: "onne" } };',
      "index.ts",
      2,
      'Unknown model "scripted/onne". Did you mean "scripted/one"?',
    ],
    ["an array", "\nexport default [];", "index.ts", 2, "not an array"],
    ["a string", 'export default "agent";', "index.ts", 1, "not string"],
    ["a factory that returns nothing", "export default () => {};", "index.ts", 1, "must return an agent definition"],
    ["no default export", "export const agent = {};", "index.ts", undefined, "no default export"],
    ["an empty file", "", "index.ts", undefined, "no default export"],
    [
      "a throwing extension factory",
      'export default { extensions: [() => {\nthrow new Error("bad extension");\n}] };',
      "index.ts",
      2,
      "bad extension",
    ],
    [
      "a broken extension file",
      { "index.ts": 'export default { extensions: ["./x.ts"] };', "x.ts": "\n\nexport default (;" },
      "x.ts",
      3,
      "Unexpected token",
    ],
    ["a missing extension", 'export default {\nextensions: ["./x.ts"] };', "index.ts", 2, "x.ts does not exist"],
    [
      "a runtime factory that returns nothing",
      "export default Object.assign(async () => {}, { __piRuntimeFactory: true });",
      "index.ts",
      1,
      "must return { session, services }",
    ],
    [
      "a runtime factory with a transcript of its own",
      `import * as pi from "@earendil-works/pi-coding-agent"; export default Object.assign(async ({ cwd }) => {
        const services = await pi.createAgentSessionServices({ cwd });
        return { services, ...(await pi.createAgentSessionFromServices({ services, sessionManager: pi.SessionManager.inMemory() })) };
      }, { __piRuntimeFactory: true });`,
      "index.ts",
      3,
      "must use the sessionManager that it is given",
    ],
    ["a package.json that is not JSON", { "package.json": '{\n"a": 1,\n}' }, "package.json", 3, "JSON"],
    [
      "a missing entry",
      { "package.json": { "pi-web": { entry: "gone.ts" } } },
      "package.json",
      undefined,
      "gone.ts, which does not exist",
    ],
  ])("%s", async (_name, files, file, line, cause) => {
    const source = folder(files);
    const response = await shared.host.post("/api/sessions", { source });
    expect(refusal(response)).toBe("422 AGENT_LOAD_FAILED");
    const { error } = response.body;
    expect(error.message).toContain(cause);
    expect([error.file, error.line]).toEqual([join(source, file), line]);
    if (line && file !== "package.json") expect(error.excerpt).toMatch(new RegExp(`^> +${line} \\|`, "m"));
    const { sessions } = (await shared.host.get("/api/sessions?limit=200")).body;
    expect(sessions.map((session) => session.source)).not.toContain(source);
  });

  test.each([
    ["one that exits", "process.exit(3);", "ended its own process"],
    ["one that never finishes loading", "while (true);", "did not start within 8000 ms"],
  ])("%s", async (_name, code, cause) => {
    const response = await shared.host.post("/api/sessions", { source: folder(code) });
    expect(refusal(response)).toBe("422 AGENT_LOAD_FAILED");
    expect(response.body.error.message).toContain(cause);
  });
});
