import { expect, test } from "vitest";
import { agentWith, refusal, serve, serveForAll, until } from "../support/index.ts";

const top = `import { createSurface, SurfaceCommandError } from "@blksails/pi-web-tool-kit/runtime";
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let log;`;
const surfaces = `(pi) => {
  log = createSurface(pi, { domain: "log", initialState: [], commands: {
    async add({ text, ms = 0 }, { get, setState }) { const before = get(); await pause(ms); setState(() => [...before, text]); return before.length; },
    nested: () => log.dispatch("add", { text: "inner" }),
    coded() { throw new SurfaceCommandError("full", "No room."); },
    plain() { throw new Error("Broke."); },
    returned: () => ({ ok: false, error: { code: "refused", message: "No." } }),
    circular() { const a = {}; a.a = a; return a; },
    files: (_, { attachments }) => attachments.listBySession(),
  } });
  createSurface(pi, { domain: "fresh", initialState: "initial", commands: { get: (_, { get }) => get(), set: (_, { setState }) => setState(() => "set") },
    async hydrate() { await pause(100); if (process.env.NO_HYDRATE) throw new Error("offline"); return "hydrated"; } });
  globalThis.__piWebSurfaces__.entries.set("raw", { dispatch: async (action, args) => ({ domain: "raw", action, ok: true, data: args }) });
}`;
const AGENT = agentWith(
  { add: '() => log.dispatch("add", { text: "from the agent" })', replay: "() => log.replay()" },
  { top, fields: `extensions: [${surfaces}]` },
);
const shared = serveForAll(AGENT);
const stateOf = async (session, domain) => (await session.state())[`surface:${domain}`]?.value;

test("a surface is listed, advertised as a command, and published from the start", async () => {
  const session = await shared.host.create();
  const { surfaces } = (await session.get("/surfaces")).body;
  expect(surfaces[0]).toEqual({
    domain: "log",
    actions: ["add", "nested", "coded", "plain", "returned", "circular", "files"],
    state: [],
  });
  expect(surfaces.map(({ domain }) => domain)).toEqual(["log", "fresh", "raw"]);
  expect((await session.get("/commands")).body.commands.map(({ name }) => name)).toContain("surface:log");
  const stream = await session.stream();
  await session.route("replay");
  expect(await stream.control("state", ({ key, rev }) => key === "surface:log" && rev === 1)).toMatchObject({
    value: [],
  });
});

test("commands run in order in a domain, the agent's own among them, and one may dispatch another", async () => {
  const session = await shared.host.create();
  const rpc = (text, ms) =>
    session.post("/ui-rpc", {
      correlationId: text,
      point: "command",
      action: "execute",
      payload: { domain: "log", action: "add", args: { text, ms } },
    });
  const stream = await session.stream();
  expect((await rpc("slow", 300)).body.ok).toBe(true);
  await rpc("quick", 0);
  expect((await session.post("/surfaces/raw/echo", [1])).body.data).toEqual([1]);
  await session.route("add");
  await session.post("/surfaces/log/nested");
  expect(await stateOf(session, "log")).toEqual(["slow", "quick", "from the agent", "inner"]);
  expect((await stream.control("ui-rpc", ({ response }) => response.correlationId === "quick")).response).toEqual({
    correlationId: "quick",
    ok: true,
    result: { domain: "log", action: "add", ok: true, data: 1 },
  });
  expect((await session.post("/surfaces/log/files")).body.data).toEqual([]);
  expect(await session.history()).toEqual([]);
});

test.each([
  ["nope/add", "404 surface_not_registered"],
  ["log/nope", "404 unknown_action"],
  ["log/constructor", "404 unknown_action"],
  ["log/coded", "422 full"],
  ["log/plain", "422 dispatch_failed"],
  ["log/returned", "422 refused"],
  ["log/circular", "422 dispatch_failed"],
])("%s fails as %s", async (path, expected) => {
  const response = await shared.session.post(`/surfaces/${path}`);
  expect([refusal(response), response.body.ok]).toEqual([expected, false]);
});

test("ui-rpc clears the conversation, and refuses what it does not serve", async () => {
  const session = await shared.host.create();
  await session.ask("hi");
  await session.post("/surfaces/log/add", { text: "kept" });
  const rpc = (point, payload) => session.post("/ui-rpc", { correlationId: "c", point, action: "execute", payload });
  expect((await rpc("command", { name: "clear" })).body).toMatchObject({
    correlationId: "c",
    ok: true,
    result: { effect: "clear-transcript" },
  });
  expect(await session.history()).toEqual([]);
  expect((await session.post("/surfaces/log/add", { text: "next" })).body.data).toBe(1);
  expect([refusal(await rpc("mention", {})), refusal(await rpc("command", {}))]).toEqual(
    Array(2).fill("400 VALIDATION_FAILED"),
  );
});

test("a snapshot survives a reload that overlaps a command, and kill -9, unless hydrate supplies it", async () => {
  const { machine, host, session } = await serve(AGENT);
  expect((await session.post("/surfaces/fresh/get")).body.data).toBe("hydrated");
  await session.post("/surfaces/fresh/set");
  await session.post("/ui-rpc", {
    correlationId: "c",
    point: "command",
    action: "execute",
    payload: { domain: "log", action: "add", args: { text: "during", ms: 1500 } },
  });
  await session.post("/reload");
  await until(async () => (await stateOf(session, "fresh")) === "hydrated");
  await session.post("/surfaces/fresh/set");
  await host.stop("SIGKILL");

  const next = await machine.serve(undefined, { env: { NO_HYDRATE: "1" } });
  expect((await next.session.post("/surfaces/log/add", { text: "after" })).body.data).toBe(1);
  expect((await next.session.post("/surfaces/fresh/get")).body.data).toBe("set");
  expect(await next.session.log()).toContain("offline");
  expect((await (await next.create()).post("/surfaces/fresh/get")).body.data).toBe("initial");
});
