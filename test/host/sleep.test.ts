import { join } from "node:path";
import { expect, test } from "vitest";
import { agentWith, MCP_FILES, refusal, running, serve, tool, until, writeFiles } from "../support/index.ts";

const AGENT = `import { createServer } from "node:net"; import { spawn } from "node:child_process";
${agentWith(
  { name: '({ body }) => body ? state.set("name", body) : state.get("name")', ticks: "() => ticks" },
  {
    top: "let ticks = 0; const { HOLDS, KEEP } = process.env;",
    fields: `keepAlive: KEEP ? KEEP === "yes" : undefined, customTools: [${tool("hang", "await new Promise((end) => signal.addEventListener('abort', end)); return '';")}],
      extensions: [(pi) => pi.on("session_start", () => {
        if (HOLDS === "timer") setInterval(() => ticks++, 20);
        if (HOLDS === "unreferenced timer") setInterval(() => {}, 20).unref();
        if (HOLDS === "server") createServer().listen(0, "127.0.0.1");
        if (HOLDS === "child") spawn("sleep", ["600"]);
      })]`,
  },
)}`;

const live = async (host) =>
  (await host.get("/api/sessions?limit=200")).body.sessions.filter(({ status }) => status === "live");

test("of 50 sessions with --max-idle 5, each resumes with history and state, and one with an interval keeps running", async () => {
  const { host } = await serve(AGENT, { args: ["--max-idle", "5", "--spares", "2"] });
  const ticking = await host.create({ env: { HOLDS: "timer" } });
  const { pid } = await ticking.detail();
  const sessions = [];
  const inLanes = (work) =>
    Promise.all(
      [0, 1, 2].map(async (lane) => {
        for (let at = lane; at < 49; at += 3) await work(at);
      }),
    );
  await inLanes(async (at) => {
    sessions[at] = await host.create();
    await sessions[at].route("name", `"s${at}"`);
    await sessions[at].ask(`hello ${at}`);
  });
  await until(async () => (await live(host)).length === 6);

  expect(await sessions[0].history()).toEqual(["user: hello 0", "assistant: echo: hello 0"]);
  (await sessions[0].stream()).close();
  expect((await sessions[0].detail()).status).toBe("asleep");
  await inLanes(async (at) => {
    expect(await sessions[at].route("name")).toBe(`s${at}`);
    expect((await sessions[at].get("/state")).body.state.messageCount).toBeGreaterThanOrEqual(2);
  });
  expect((await ticking.detail()).pid).toBe(pid);
  expect(await ticking.route("ticks")).toBeGreaterThan(50);
}, 600_000);

test("what keeps a runner awake: a turn, a referenced timer, a server, a child, or keepAlive", async () => {
  const { machine, host } = await serve(AGENT, { args: ["--max-idle", "0"] });
  const create = (env) => host.create({ env });
  const awake = [
    await create({ HOLDS: "timer" }),
    await create({ HOLDS: "server" }),
    await create({ HOLDS: "child" }),
    await create({ KEEP: "yes" }),
  ];
  const busy = await create({});
  await busy.send("call hang");
  await create({ HOLDS: "unreferenced timer" });
  await create({ HOLDS: "timer", KEEP: "no" });
  const withMcp = await host.create({ cwd: writeFiles(join(machine.cwd, "mcp"), MCP_FILES) });
  await withMcp.ask("call mcp__local__where");
  const mcpPid = Number.parseInt((await withMcp.history()).at(-2).replace("toolResult: ", ""), 10);
  expect(mcpPid).toBeGreaterThan(1);

  const ids = async () => (await live(host)).map(({ sessionId }) => sessionId).sort();
  await until(async () => (await ids()).length === 5);
  expect(await ids()).toEqual([...awake, busy].map(({ id }) => id).sort());
  await until(() => running([mcpPid]).length === 0);
  await busy.post("/abort");
  await until(async () => (await busy.detail()).status === "asleep");
});

test("past --max-runners an idle session makes room, and with none idle a request waits and then gets 503", async () => {
  const { host, session } = await serve(AGENT, { args: ["--max-runners", "1"] });
  const other = await host.create();
  expect((await session.detail()).status).toBe("asleep");
  await other.send("call hang");
  const refused = await session.get("/agent-routes/ticks");
  expect([refusal(refused), refused.headers["retry-after"]]).toEqual(["503 AT_CAPACITY", "1"]);
  expect((await session.detail()).activity).toBeUndefined();

  const waiting = session.route("ticks");
  await until(async () => (await session.detail()).status === "starting");
  await other.post("/abort");
  expect(await waiting).toBe(0);
});
