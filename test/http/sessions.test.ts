import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { agentWith, refusal, running, serveForAll, until } from "../support/index.ts";

const shared = serveForAll(
  agentWith(
    {
      where:
        "() => ({ cwd: process.cwd(), mine: process.env.MINE, hour: new Date(0).getHours(), arena: process.env.MALLOC_ARENA_MAX })",
    },
    {
      fields:
        'slashCompletions: [{ name: "draw", description: "Draw" }, { name: "Drop", insertText: "drop it" }, { name: "other" }]',
    },
  ),
  { env: { TZ: "UTC" } },
);

test("a new session takes its source, folder and variables, those that Node reads at start too", async () => {
  const { host, machine } = shared;
  const created = await host.post("/api/sessions");
  expect([created.status, created.headers["x-pi-protocol-version"]]).toEqual([201, "0.1.0"]);
  expect(created.body).toEqual({ sessionId: expect.stringMatching(/^[\da-f-]{36}$/), protocolVersion: "0.1.0" });
  expect(await host.sessionOf({ id: created.body.sessionId }).route("where")).toEqual({
    cwd: machine.agentDir,
    hour: 0,
  });
  const other = await host.create({
    source: "./work/agent",
    cwd: machine.root,
    env: { MINE: "a b=c", TZ: "Asia/Tokyo" },
  });
  expect(await other.route("where")).toEqual({ cwd: machine.root, mine: "a b=c", hour: 9 });
});

test("a stopped session keeps its history until it is resumed, and an erased one keeps nothing", async () => {
  const { host } = shared;
  const session = await host.create();
  await session.ask("hi");
  const { pid, stats } = await session.detail();
  const stream = await session.stream();
  await session.stop();
  await until(() => stream.closed);
  expect(stream.controls.at(-1)).toEqual({ control: "error", code: "stopped", message: "session ended: stopped" });
  expect(running([pid])).toEqual([]);
  expect(refusal(await session.post("/messages", { message: "x" }))).toBe("409 SESSION_STOPPED");
  expect(refusal(await session.get("/stream"))).toBe("409 SESSION_ENDED");
  expect([(await session.detail()).status, (await session.history()).length]).toEqual(["stopped", 2]);

  expect((await host.create({ resumeId: session.id })).id).toBe(session.id);
  await session.ask("again");
  expect(await session.history()).toHaveLength(4);

  for (const _twice of [1, 2])
    expect((await host.post("/api/sessions/delete", { sessionId: session.id })).body.ok).toBe(true);
  expect(refusal(await session.get("/messages"))).toBe("404 SESSION_NOT_FOUND");
  expect(refusal(await host.post("/api/sessions", { resumeId: session.id }))).toBe("404 SESSION_NOT_FOUND");
  expect(existsSync(dirname(stats.sessionFile))).toBe(false);
});

test("erasing an id that is a path erases nothing", async () => {
  const { stats } = await shared.session.detail();
  for (const sessionId of ["..", ".", ""]) await shared.host.post("/api/sessions/delete", { sessionId });
  expect(existsSync(stats.sessionFile)).toBe(true);
});

test("sessions are named, found and paged, newest first", async () => {
  const { host } = shared;
  const names = ["Élan 100%", "élan_b", "ÉLAN c"];
  const sessions = [];
  for (const name of names) {
    const session = await host.create();
    if (sessions.push(session) === 1) await session.stop();
    await host.post("/api/sessions/rename", { sessionId: session.id, name });
  }
  const list = async (query) => (await host.get(`/api/sessions?${new URLSearchParams(query)}`)).body;
  const first = await list({ q: "élan", limit: 2 });
  const second = await list({ q: "élan", limit: 2, cursor: first.nextCursor });
  expect([...first.sessions, ...second.sessions].map(({ name }) => name)).toEqual(names.toReversed());
  expect(second.nextCursor).toBeUndefined();
  for (const q of ["%", "_", sessions[0].id.slice(3, 15)]) expect((await list({ q })).sessions).toHaveLength(1);

  await host.create({ resumeId: sessions[0].id });
  for (const [at, session] of sessions.entries())
    expect((await session.get("/state")).body.state.sessionName).toBe(names[at]);
});

test("slash completions match by prefix", async () => {
  const { items, groups } = (await shared.session.get("/completion?trigger=/&q=dr")).body;
  const kind = { providerId: "agent-slash", kind: "agent-slash" };
  expect(items).toEqual([
    { ...kind, id: "draw", label: "/draw", detail: "Draw", insertText: "/draw " },
    { ...kind, id: "Drop", label: "/Drop", insertText: "drop it" },
  ]);
  expect(groups).toEqual([{ kind: "agent-slash", count: 2 }]);
  expect((await shared.session.get("/completion/triggers")).body.triggers).toContainEqual({
    trigger: "/",
    extract: "lineStart",
  });
});

test.each([
  ["POST /api/sessions", "{", "400 INVALID_JSON", "not JSON"],
  ["POST /api/sessions", "[]", "400 VALIDATION_FAILED", "(root)"],
  ["POST /api/sessions", { env: { A: 1 } }, "400 VALIDATION_FAILED", "env.A"],
  ["POST /api/sessions", { source: "a/b" }, "400 INVALID_SOURCE", "a/b"],
  ["POST /api/sessions", { source: "./missing" }, "422 SOURCE_NOT_FOUND", "missing does not exist"],
  ["POST /api/sessions", { cwd: "agent/index.ts" }, "422 SOURCE_NOT_FOUND", "not a folder"],
  ["POST /api/sessions", " ".repeat(2 ** 20 + 1), "413 PAYLOAD_TOO_LARGE", "1 MiB"],
  ["POST /api/sessions/default/messages", { message: " " }, "400 VALIDATION_FAILED", "message: must not be empty"],
  ["POST /api/sessions/default/messages", { message: "a", images: [{}] }, "400 VALIDATION_FAILED", "images.0.data"],
  ["POST /api/sessions/nope/messages", "{", "404 SESSION_NOT_FOUND", "nope"],
  ["POST /api/sessions/rename", { sessionId: "a", name: "x".repeat(201) }, "400 INVALID_REQUEST", "name"],
  ["POST /api/sessions/rename", { sessionId: "a", name: "b" }, "404 SESSION_NOT_FOUND", '"a"'],
  ["GET /api/sessions?limit=0", undefined, "400 INVALID_REQUEST", "limit"],
  ["GET /api/sessions?cursor=x", undefined, "400 INVALID_REQUEST", "cursor"],
  ["GET /api/sessions/default/logs?level=loud", undefined, "400 INVALID_PARAM", "level"],
  ["PUT /api/sessions", undefined, "405 METHOD_NOT_ALLOWED", "POST and GET"],
  ["GET /api/nowhere", undefined, "404 NOT_FOUND", "/api/nowhere"],
])("%s is refused with its cause (%#)", async (route, body, expected, cause) => {
  const response = await shared.host.request(...route.split(" "), { body });
  expect([refusal(response), response.body.error.message]).toEqual([expected, expect.stringContaining(cause)]);
});

test("another major protocol version is refused", async () => {
  const withVersion = (version) => shared.host.get("/api/health", { headers: { "x-pi-protocol-version": version } });
  expect([refusal(await withVersion("1.0.0")), (await withVersion("0.9.0")).status]).toEqual([
    "426 PROTOCOL_VERSION_MISMATCH",
    200,
  ]);
});

test("the OpenAPI document comes from the endpoints' schemas", async () => {
  const { openapi, paths } = (await shared.host.get("/api/openapi.json")).body;
  expect(openapi).toBe("3.1.0");
  const { post, get } = paths["/api/sessions/{id}/messages"];
  expect(post.requestBody.content["application/json"].schema.required).toEqual(["message"]);
  expect(post.responses[200].content["application/json"].schema.properties.disposition.enum).toContain("queued");
  expect(get.parameters.map(({ name }) => name)).toEqual(["id", "limit", "before", "settled"]);
});
