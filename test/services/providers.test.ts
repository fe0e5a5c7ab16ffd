import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  newMachine,
  ok,
  refusal,
  replyOf,
  serve,
  textOf,
  tool,
  until,
  untilTrigger,
  writeFiles,
} from "../support/index.ts";

const AGENT = `export default { systemPrompt: Array.from({ length: 20 }, (_, n) => "line " + n).join("\\n"), customTools: [${tool("work", 'return "done"')}] };`;

/** `members` can call `note`, which logs JSON. */
function provider(id, capabilities, members, folder = id) {
  return {
    [`.pizzapi/providers/${folder}/index.ts`]: `import type { ExtensionProvider } from "@pizzapi/cli/providers/types";
const note = (...values) => console.log("note " + JSON.stringify(values));
export default { id: "${id}", capabilities: ${JSON.stringify(capabilities)}, init() {}, dispose() {}, ${members} };`,
  };
}

const giving = (id, items, folder) =>
  provider(id, ["context"], `onBeforeAgentStart: () => (${JSON.stringify(items)})`, folder);
const notes = async (session) =>
  (await session.log()).split("\n").flatMap((line) => (line.startsWith("note ") ? [JSON.parse(line.slice(5))] : []));
const providersOf = async (session) => ok(await session.get("/providers")).providers;
const lastPrompt = (model) => textOf(model.requests.at(-1).messages[0]);

test("contributions are ordered, deduplicated and placed, afresh for each prompt", async () => {
  const before = (text, order) => ({ text, order, placement: "prepend" });
  const { session, model } = await serve({
    "index.ts": AGENT,
    ...giving(
      "b",
      [
        { text: "b-late", order: 200 },
        { text: "b-1", dedupeKey: "k", summary: "Mine" },
        { text: "b-repeat", dedupeKey: "k" },
        before("b-near", 10),
      ],
      "1",
    ),
    ...giving("a", [{ text: "a-1", dedupeKey: "k" }, { text: "a-2" }, before("a-far", 50)], "2"),
    ...provider("undeclared", ["lifecycle"], 'onTurnEnd() {}, onBeforeAgentStart: () => [{ text: "never" }]'),
    ...giving("hidden", [{ text: "never" }], "_hidden"),
  });
  for (const _ of [1, 2]) {
    await session.ask("call work");
    const lines = lastPrompt(model).split("\n");
    expect(lines.slice(2, 8)).toEqual([
      "line 2",
      "<!-- Provider Context -->",
      "a-far",
      "b-near",
      "<!-- End Provider Context -->",
      "line 3",
    ]);
    expect(lines.slice(-4)).toEqual(["a-1", "a-2", "b-1", "b-late"]);
    expect(lastPrompt(model)).not.toContain("never");
  }
  expect((await providersOf(session))[1].injected[1]).toMatchObject({ text: "b-1", summary: "Mine" });
});

test("hooks get their events, context and config, in order from start to close", async () => {
  const hooks = ["onSessionStart", "onBeforeAgentStart", "onTurnEnd", "onSessionClose", "onSessionShutdown"].map(
    (name) =>
      `${name}(event, { signal, deadline, ...context }) { note(this.id + " ${name}", { ...event, systemPrompt: undefined }, context); }`,
  );
  const machine = await newMachine();
  writeFiles(machine.home, {
    ...provider(
      "spy",
      ["context", "lifecycle"],
      `${hooks}, init({ config }) { note("init", config); }, dispose() { note("dispose"); }`,
    ),
    ".pizzapi/providers/off/index.ts": 'console.log("note [0]");',
    ".pizzapi/config.json": { providers: { spy: { depth: 3 }, off: { enabled: false } } },
  });
  const { session } = await machine.serve(AGENT);
  await session.ask("call work");
  await session.ask("/reload");
  const { sessionFile } = (await session.detail()).stats;
  await session.stop();

  const seen = await notes(session);
  expect(seen.map(([name, event]) => [name.replace("spy ", ""), event?.reason].join(" ").trim())).toEqual([
    ...[
      "init",
      "onSessionStart startup",
      "onBeforeAgentStart",
      "onTurnEnd",
      "onTurnEnd",
      "onSessionShutdown reload",
      "dispose",
    ],
    ...["init", "onSessionStart reload", "onSessionClose close", "onSessionShutdown quit", "dispose"],
  ]);
  const where = { sessionId: session.id, sessionFile, cwd: machine.agentDir, timeoutMs: 5000 };
  const { promptId } = seen[2][2];
  expect(seen[0][1]).toEqual({ depth: 3 });
  expect(seen[1].slice(1)).toEqual([
    { reason: "startup", model: { provider: "scripted", id: "one", name: "one" } },
    where,
  ]);
  expect(seen[2].slice(1)).toEqual([
    { prompt: "call work" },
    { ...where, promptId: expect.any(String), turnId: 0, isFirstTurn: true },
  ]);
  expect(seen[3][1].toolResults).toEqual([{ name: "work", output: '[{"type":"text","text":"done"}]', isError: false }]);
  expect(seen[4][2]).toEqual({ ...where, promptId, turnId: 2, isFirstTurn: false });
});

test("a provider that throws, hangs, spins, exits or is invalid is reported with file and cause, and harms nothing", async () => {
  const failing = (id, body) => provider(id, ["context"], `onBeforeAgentStart({ prompt }, { signal }) { ${body} }`);
  const { session, model } = await serve({
    "index.ts": AGENT,
    ...giving("well", [{ text: "from the well one" }]),
    ...failing("throws", 'note("called"); throw new Error("no index");'),
    ...failing("recovers", 'if (prompt !== "2") throw new Error("now and then"); return [{ text: "back" }];'),
    ...failing(
      "hangs",
      'if (prompt === "0") return new Promise(() => signal.addEventListener("abort", () => note("aborted")));',
    ),
    ...failing("spins", 'while (prompt === "0");'),
    ...failing("exits", "return Promise.resolve().then(() => process.exit(1));"),
    ...provider("empty", ["metadata"], ""),
    ...provider(
      "unborn",
      ["context"],
      'onBeforeAgentStart: () => [{ text: "never" }], init() { throw new Error("no key"); }',
    ),
    ...giving("well", [{ text: "never" }], "well-too"),
    ".pizzapi/providers/garbled/index.ts": "export default {",
  });
  const { pid } = await session.detail();
  for (const n of [0, 1, 2, 3]) expect(replyOf(await session.ask(String(n)))).toBe(`echo: ${n}`);
  expect(lastPrompt(model)).toMatch(/from the well one$/);
  expect(lastPrompt(model)).not.toContain("never");
  expect((await session.detail()).pid).toBe(pid);
  expect((await notes(session)).flat().sort()).toEqual(["aborted", "called", "called", "called"]);
  const shown = (await providersOf(session)).map(
    ({ id, status, errors }) => `${id} ${status} ${errors[0]?.message ?? ""}`,
  );
  expect(shown).toEqual(
    [
      /^empty failed It declares "metadata", and so needs getSessionMetadata/,
      /^exits disabled process\.exit\(1\) was called.*exits\/index\.ts:3/,
      /^garbled failed .*garbled\/index\.ts:1/s,
      /^hangs active It took over 5000 ms \(.*hangs\/index\.ts\)/,
      /^recovers active now and then/,
      /^spins active It took over 5000 ms/,
      /^throws disabled no index \(.*throws\/index\.ts:3\)/,
      /^unborn failed no key/,
      /^well active $/,
      /^well failed .* already has the id "well"/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("a provider fires triggers, publishes metadata, and has its views served", async () => {
  const members = `init(context) { this.host = context; },
    onSessionStart(_, { sessionId }) { this.host.publishMetadata(sessionId, { mood: "calm" }); this.host.fireTrigger(sessionId, "ui:ready", { n: 1 }); },
    getSessionMetadata: () => ({ stats: { count: 3 } }),
    panel: { dir: "./panel", requires: ["HOME"] },
    sidebarWidgets: [{ id: "gone", label: "Gone", source: { type: "html", dir: "./nowhere" } }],
    sessionMetadataCards: [{ id: "stats", label: "Stats", source: { type: "api", endpoint: "./api/stats" } }]`;
  const { host, session, machine } = await serve({
    "index.ts": AGENT,
    ...provider("ui", ["lifecycle", "metadata", "ui-panel"], members),
    ".pizzapi/providers/ui/panel/index.html": "<p>Hello</p>",
  });
  expect((await untilTrigger(session, "ui:ready")).payload).toEqual({ n: 1 });
  expect((await session.state())["provider:ui"].value).toEqual({ mood: "calm", stats: { count: 3 } });
  const [{ views, errors }] = await providersOf(session);
  expect(views).toMatchObject([{ kind: "panel" }, { kind: "card", label: "Stats", data: { count: 3 } }]);
  expect(errors[0].message).toMatch("nowhere has no index.html");
  expect(new URL(views[0].url, host.url).searchParams.get("home")).toBe(machine.home);
  expect((await host.get(views[0].url, { token: false })).text).toBe("<p>Hello</p>");
  expect(refusal(await host.get(views[0].url.replace("index.html", "..%2Findex.ts")))).toBe("404 NOT_FOUND");
});

test("a project's providers need the user's say, and a minimal agent takes only its own", async () => {
  const machine = await newMachine();
  const project = writeFiles(join(machine.root, "project"), {
    ...giving("theirs", []),
    ".pizzapi/config.json": { allowProjectProviders: true },
  });
  writeFiles(machine.home, giving("users", []));
  const host = await machine.serve({ "index.ts": AGENT, ...giving("own", []) });
  const loaded = async (options) => (await providersOf(await host.create(options))).map(({ id }) => id);
  expect(await loaded({ cwd: project })).toEqual(["own", "users"]);
  expect(host.output).toMatch(/providers in .*project.* are skipped/);
  expect(await loaded({ cwd: project, trust: true })).toEqual(["own", "theirs", "users"]);
  writeFiles(machine.home, { ".pizzapi/config.json": { allowProjectProviders: true } });
  expect(await loaded({ cwd: project })).toEqual(["own", "theirs", "users"]);
  expect(await loaded({ cwd: project, trust: false })).toEqual(["users"]);
  machine.write("export default { allowExtensions: [] };");
  expect(await loaded({ cwd: project })).toEqual(["own"]);
});

test("a SessionStart hook gets its values by stdin and environment, never as shell code", async () => {
  const machine = await newMachine();
  const cwd = writeFiles(join(machine.root, `it's $(touch pwned) "here"`), {});
  const command = `cat > input; printf '%s\\n' "$PIZZAPI_MODEL_ID" @PROJECT_DIR@ "in @PWD@" 'in @PROJECT_DIR@' @NOPE@ > draft; mv draft values`;
  writeFiles(machine.home, {
    ".pizzapi/config.json": { hooks: { SessionStart: [{ command }, { command: "exit 3" }] } },
  });
  const { session } = await machine.serve(AGENT, { args: ["--cwd", cwd] });
  await until(() => existsSync(join(cwd, "values")));
  expect(readFileSync(join(cwd, "values"), "utf8")).toBe(`one\n${cwd}\nin ${cwd}\nin ${cwd}\n@NOPE@\n`);
  expect(JSON.parse(readFileSync(join(cwd, "input"), "utf8"))).toEqual({
    event: "SessionStart",
    reason: "startup",
    previous_session_file: null,
    session_id: session.id,
    model: { provider: "scripted", id: "one", name: "one" },
  });
  expect(existsSync(join(cwd, "pwned"))).toBe(false);
});

test("one that spins after an await is named and left out, and the message still arrives", async () => {
  const { session } = await serve(
    {
      "index.ts": AGENT,
      ...giving("calm", [{ text: "x" }]),
      ...provider("late", ["context"], "async onBeforeAgentStart() { await new Promise(setImmediate); for (;;); }"),
    },
    { env: { PI_WEB_AGENT_ROUTE_TIMEOUT_MS: "1500" } },
  );
  expect(ok(await session.post("/ask", { message: "hi" })).text).toBe("echo: hi");
  expect(await providersOf(session)).toMatchObject([
    { status: "active" },
    { status: "failed", errors: [{ message: expect.stringMatching(/session blocked \(.*late/) }] },
  ]);
});
