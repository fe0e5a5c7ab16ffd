import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { HEAP_ON_SIGNAL, instancesIn } from "../support/heap.ts";
import { agentWith, newMachine, refusal, replyOf, running, serve, tool, until, writeFiles } from "../support/index.ts";

const WATCH = { args: ["--watch"] };
const version = (value, options) =>
  agentWith(
    {
      version: `() => ${value}`,
      count: '() => { state.set("n", (state.get("n") ?? 0) + 1); return state.get("n"); }',
      slow: `async () => { console.log("slow began"); await new Promise((resolve) => setTimeout(resolve, 700)); return ${value}; }`,
    },
    options,
  );
const reloadsOf = (host) => host.stdout.match(/reloaded in \d+ ms/g)?.length ?? 0;

test("50 saves in a row under steady calls lose no request, and history and state carry over", async () => {
  const { machine, session } = await serve(version(0), { args: ["--watch", "--spares", "2"] });
  await session.ask("before");
  const counts = [];
  let isSaving = true;
  const caller = async () => {
    while (isSaving) counts.push(await session.route("count"));
  };
  const callers = Promise.all([caller(), caller(), caller()]);
  for (let save = 1; save <= 50; save++) {
    machine.write(version(save));
    expect(await session.route("version")).toBe(save);
  }
  isSaving = false;
  await callers;
  expect(counts.sort((a, b) => a - b)).toEqual(counts.map((_, at) => at + 1));
  expect(await session.history()).toEqual(["user: before", "assistant: echo: before"]);
}, 480_000);

test("a burst of saves makes one reload, after the calls in flight have ended on the old code", async () => {
  const { machine, host, session } = await serve(version(0), WATCH);
  const slow = session.route("slow");
  await host.printed(/slow began/);
  for (let save = 1; save <= 20; save++) machine.write(version(save));
  expect(await Promise.all([slow, session.route("version")])).toEqual([0, 20]);
  await host.printed(/reloaded/);
  expect(reloadsOf(host)).toBe(1);
});

test("new code whose process is killed as it loads is tried again", async () => {
  const { machine, session } = await serve(version(1), WATCH);
  const top = `import * as fs from "node:fs";
    const mark = ${JSON.stringify(join(machine.root, "killed"))};
    if (!fs.existsSync(mark)) fs.writeFileSync(mark, ""), process.kill(process.pid, "SIGKILL");`;
  machine.write(version(2, { top }));
  await until(() => existsSync(join(machine.root, "killed")));
  await until(async () => (await session.route("version")) === 2);
});

test("broken code is shown with file and line, the old code serves as stale, and the fix loads", async () => {
  const { machine, host, session } = await serve(version(1), WATCH);
  const stream = await session.stream();
  machine.write("const fine = 1;\nconst broken = ;\n");
  const stale = await session.get("/agent-routes/version");
  expect([stale.body, stale.headers["x-pi-web-stale"]]).toEqual([1, "reload-failed"]);
  await host.printed(/index\.ts:2\)[\s\S]*> +2 \| const broken = ;/);
  expect((await stream.control("reload")).error).toMatchObject({ line: 2, file: join(machine.agentDir, "index.ts") });
  expect((await (await session.stream()).control("reload")).phase).toBe("failed");
  expect(refusal(await session.post("/reload"))).toBe("422 AGENT_LOAD_FAILED");

  machine.write(version(2));
  const fresh = await session.get("/agent-routes/version");
  expect([fresh.body, fresh.headers["x-pi-web-stale"]]).toEqual([2, undefined]);
});

test.each([
  ["names an unknown model", version(2, { fields: 'model: { provider: "a", modelId: "b" }' })],
  [
    "is a runtime factory that throws",
    'export default Object.assign(() => { throw new Error("no"); }, { __piRuntimeFactory: true });',
  ],
  ["writes state and then throws", version(2, { top: 'state.set("n", 100); throw new Error("no");' })],
])("new code that %s leaves the old runner and its state alone", async (_name, code) => {
  const { machine, session } = await serve(version(1), WATCH);
  machine.write(code);
  expect([await session.route("version"), await session.route("count")]).toEqual([1, 1]);
});

test("what new code writes to state while loading is kept beside what the old code wrote meanwhile", async () => {
  const late = '(pi) => pi.on("session_shutdown", () => state.set("old", "late"))';
  const { machine, session } = await serve(version(1, { fields: `extensions: [${late}]` }), WATCH);
  machine.write(agentWith({ all: "() => state.snapshot()" }, { top: 'state.set("new", "early");' }));
  expect(await session.route("all")).toEqual({ old: "late", new: "early" });
});

test("a turn that writes data and code completes, and one reload follows", async () => {
  const { machine, host, session, model } = await serve(version(1), WATCH);
  const write = (path, content) => ({ tool: "write", args: { path, content } });
  const { promise: hold, resolve } = Promise.withResolvers();
  model.script.push(write("notes.md", "x"), write("data.json", "{}"), write("index.ts", version(2)), {
    deltas: ["all ", "done"],
    hold,
  });
  const turn = session.ask("go");
  await host.printed(/reload waits/);
  const during = await session.get("/agent-routes/version");
  expect([during.body, during.headers["x-pi-web-stale"]]).toEqual([1, "reload-waiting"]);
  resolve();
  expect(replyOf(await turn)).toBe("all done");
  expect(await session.route("version")).toBe(2);

  const { pid } = await session.detail();
  machine.write({
    "notes.md": "y",
    "data.json": "[]",
    "node_modules/x/index.js": "",
    ".git/hooks/a.js": "",
    ".pi/todos.json": "[]",
  });
  await session.route("slow");
  expect([(await session.detail()).pid, reloadsOf(host)]).toEqual([pid, 1]);
});

test("a reload can be forced on a turn that never ends, without --watch too", async () => {
  const fields = `customTools: [${tool("hang", "await new Promise(() => {});")}]`;
  const { machine, session } = await serve(version(1, { fields }));
  const stream = await session.stream();
  await session.send("call hang");
  await stream.chunk("tool-input-available");
  machine.write(version(2));
  expect((await session.post("/reload")).body.phase).toBe("waiting");
  expect((await session.post("/reload", { force: true })).body.phase).toBe("done");
  expect((await stream.turn()).at(-1).type).toBe("error");
  expect(await session.route("version")).toBe(2);
});

test("the watch covers imports wherever they lie, .env and .pi resources", async () => {
  const files = (value) => ({
    "dep.mjs": `export const dep = ${value};`,
    "data.json": { value },
    "../outside/lib.ts": `export const outside = ${value};`,
    "../outside/lazy.ts": `export const lazy = ${value};`,
    "node_modules/pkg/index.js": `exports.pkg = ${value};`,
    ".env": `FROM_ENV=${value}`,
    "../.env": `FROM_CWD_ENV=${value}`,
    ".pi/extensions/x.ts": `export default () => { globalThis.extension = ${value}; };`,
  });
  const top =
    'import { dep } from "./dep.mjs"; import data from "./data.json"; import { outside } from "../outside/lib.ts"; import { pkg } from "pkg";';
  const values =
    'async () => [dep, data.value, outside, (await import("../outside/lazy.ts")).lazy, pkg, +process.env.FROM_ENV, +process.env.FROM_CWD_ENV, extension]';
  const { machine, session } = await serve({ ...files(1), "index.ts": agentWith({ values }, { top }) }, WATCH);
  const expected = await session.route("values");
  for (const [at, [name, content]] of Object.entries(files(2)).entries()) {
    machine.write({ [name]: content });
    expected[at] = 2;
    await until(async () => String(await session.route("values")) === String(expected));
  }
  expect(expected).toEqual(Array(8).fill(2));
});

test("a save by rename, and a file that is deleted and comes back, are seen", async () => {
  const { machine, session } = await serve(version(0), WATCH);
  const entry = join(machine.agentDir, "index.ts");
  for (const value of [1, 2]) {
    machine.write({ ".index.ts.tmp": version(value) });
    renameSync(join(machine.agentDir, ".index.ts.tmp"), entry);
    expect(await session.route("version")).toBe(value);
  }
  rmSync(entry);
  expect((await session.get("/agent-routes/version")).headers["x-pi-web-stale"]).toBe("reload-failed");
  machine.write(version(3));
  expect(await session.route("version")).toBe(3);
});

test("new code takes over a port that the old runner holds, but not one that a stranger holds", async () => {
  const listening = async () => {
    const server = createServer();
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    return server;
  };
  const [stranger, free] = [await listening(), await listening()];
  onTestFinished(() => stranger.close());
  const { port } = free.address();
  free.close();
  const top = (value, on) =>
    `import { createServer } from "node:http"; createServer((_, r) => r.end("${value}")).listen(${on}, "127.0.0.1");`;
  const { machine, session } = await serve(version(1, { top: top(1, port) }), WATCH);

  machine.write(version(2, { top: top(2, port) }));
  expect(await session.route("version")).toBe(2);
  expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe("2");

  machine.write(version(3, { top: top(3, stranger.address().port) }));
  expect(await session.route("version")).toBe(2);
  expect((await session.detail()).error.message).toContain("EADDRINUSE");
});

test("every live session of the agent moves to the new code, asked or not", async () => {
  const { machine, host } = await serve(version(1), WATCH);
  const sessions = [host.session, await host.create(), await host.create()];
  machine.write(version(2));
  expect(await sessions[0].route("version")).toBe(2);
  await until(() => reloadsOf(host) === 3);
  expect(await Promise.all(sessions.map((session) => session.route("version")))).toEqual([2, 2, 2]);
});

test("a session that nobody asks reloads even while new ones keep taking the runners", async () => {
  const { machine, host } = await serve(version(1), WATCH);
  await host.create();
  let isOver = false;
  const create = async () => {
    while (!isOver) await (await host.create()).stop();
  };
  const creating = Promise.all([create(), create()]);
  machine.write(version(2));
  await until(() => reloadsOf(host) >= 2, 40_000).finally(() => {
    isOver = true;
  });
  await creating;
  expect(await host.session.route("version")).toBe(2);
});

test("the host keeps no runner that was replaced, of a session that nobody asks either", async () => {
  const { machine, host, session } = await serve(version(0), { ...WATCH, env: HEAP_ON_SIGNAL });
  await host.create();
  for (let saves = 1; saves <= 5; saves++) {
    await session.route("version");
    machine.write(version(saves));
    await until(() => reloadsOf(host) === 2 * saves, 30_000);
  }
  // One for each session, and a spare or two.
  expect(await instancesIn(machine, host, "Runner")).toBeOneOf([2, 3, 4]);
});

test.each([
  ["a syntax error", { "index.ts": "export default {" }, { "index.ts": version(1) }],
  ["a bad package.json", { "index.ts": version(1), "package.json": "{" }, { "package.json": "{}" }],
  [
    "an entry that is not there yet",
    { "package.json": { "pi-web": { entry: "src/a.ts" } } },
    { "src/a.ts": version(1) },
  ],
])("under --watch, an agent that starts with %s waits for the fix", async (_name, broken, fix) => {
  const machine = await newMachine();
  machine.write(broken);
  const host = await machine.launch(WATCH).listening();
  await host.printed(/Waiting for a fix/);
  expect(refusal(await host.get("/agent-routes/version"))).toBe("422 AGENT_LOAD_FAILED");
  machine.write(fix);
  await host.ready();
  expect(await host.session.route("version")).toBe(1);
});

test.each([
  [{ PI_WEB_WATCH: "1" }, 2],
  [{ PI_RUNNER_HOT_RELOAD: "1" }, 2],
  [{ PI_RUNNER_HOT_RELOAD: "1", NODE_ENV: "production" }, 1],
  [{}, 1],
])("with %o a save leads to version %i", async (env, expected) => {
  const { machine, session } = await serve(version(1), { env });
  machine.write(version(2));
  expect(await session.route("version")).toBe(expected);
});

test("PI_RUNNER_HOT_RELOAD_PATHS adds folders", async () => {
  const machine = await newMachine();
  const extra = writeFiles(join(machine.root, "tools"), { "a.json": "1" });
  const host = await machine.serve(version(1), {
    env: { PI_RUNNER_HOT_RELOAD: "1", PI_RUNNER_HOT_RELOAD_PATHS: `${extra},` },
  });
  writeFiles(extra, { "a.json": "2" });
  expect(await host.printed(/reloaded in \d+ ms/)).toBeTruthy();
});

test("creating the file that a failed import names is a change", async () => {
  const { machine, session } = await serve(version(1), WATCH);
  machine.write(
    version("data.n + other", { top: 'import data from "./data.json"; import { other } from "../other.js";' }),
  );
  for (const files of [{ "data.json": { n: 1 } }, { "../other.ts": "export const other = 1;" }]) {
    expect(await session.route("version")).toBe(1);
    machine.write(files);
  }
  await until(async () => (await session.route("version")) === 2);
});

test.each([
  ["a hook that holds a message", (session) => session.send("hi")],
  ["a slow call", (session) => void session.route("wait")],
])("%s holds up the reload but not other requests, and no new code runs meanwhile", async (_name, begin) => {
  const wait = '() => new Promise((resolve) => { console.log("held"); globalThis.release = resolve; })';
  const code = (value) =>
    agentWith(
      { version: `() => ${value}`, release: "() => release()", wait },
      {
        top: 'console.log("pid " + process.pid);',
        fields: `extensions: [(pi) => pi.on("before_agent_start", ${wait})]`,
      },
    );
  const { machine, host, session } = await serve(code(1), WATCH);
  await begin(session);
  await host.printed(/held/);
  machine.write(code(2));
  expect(await session.route("version")).toBe(1);
  await host.printed(/reload waits/);
  const [, trial] = await host.printed(/pid \d+[\s\S]*pid (\d+)/);
  await until(() => running([Number(trial)]).length === 0);
  await session.route("release");
  await until(async () => (await session.route("version")) === 2);
});

test("a call that a forced reload cuts off is not run a second time", async () => {
  const block = '() => { writeFileSync("blocked", ""); while (!existsSync("go")); }';
  const top = 'import { appendFileSync, existsSync, writeFileSync } from "node:fs";';
  const { machine, session } = await serve(agentWith({ block, pay: '() => appendFileSync("paid", "x")' }, { top }));
  const blocked = session.get("/agent-routes/block");
  await until(() => existsSync(join(machine.agentDir, "blocked")));
  const paid = session.post("/agent-routes/pay");
  const reloaded = session.post("/reload", { force: true });
  expect(refusal(await blocked)).toBe("502 RUNNER_CRASHED");
  machine.write({ go: "" });
  await Promise.all([paid, reloaded]);
  expect(readFileSync(join(machine.agentDir, "paid"), "utf8")).toBe("x");
});

test("an exception from a timer of session_start costs no session", async () => {
  const hook =
    '(pi) => pi.on("session_start", () => new Promise((end) => { setTimeout(() => { end(); throw new Error("stray"); }); }))';
  const { machine, session } = await serve(version(1), WATCH);
  machine.write(version(2, { fields: `extensions: [${hook}]` }));
  expect(await session.route("version")).toBe(2);
});
