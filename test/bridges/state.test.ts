import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agentWith, ok, refusal, replyOf, serve, serveForAll, signalIfAlive, tool, until } from "../support/index.ts";

const AGENT = agentWith(
  {
    all: "() => globalThis.__piWebSessionState__.snapshot()",
    first: "() => atTheTop",
    run: '({ body }) => new Function("state", "shared", "return (async () => { " + body + " })()")(state, kit.getAgentState())',
  },
  {
    top: 'const atTheTop = state.get("a");',
    fields: `customTools: [${tool("set", 'state.set(args.key, args.value); return "set";')}],
      extensions: [(pi) => pi.on("session_shutdown", async () => { if (state.get("farewell")) await kit.getAgentState().set("left", true); })]`,
  },
);
const shared = serveForAll(AGENT);
const run = (session, code) => session.route("run", JSON.stringify(code));

describe("session state", () => {
  test("is written from both sides, mirrored to the stream, and read without waking the runner", async () => {
    const session = await shared.host.create();
    const stream = await session.stream();
    expect(replyOf(await session.ask('call set {"key":"a","value":[1]}'))).toBe("tool said: set");
    expect((await session.post("/state", { key: "a", value: null })).body.rev).toBe(1);
    await session.post("/state", { key: "__proto__", value: { b: 1 } });
    await session.post("/state", { key: "gone", op: "delete" });
    expect(JSON.stringify(await session.route("all"))).toBe('{"a":null,"__proto__":{"b":1}}');
    await stream.control("state", ({ deleted }) => deleted);
    expect(
      stream.controls.filter(({ control }) => control === "state").map(({ control: _, ...change }) => change),
    ).toEqual([
      { key: "a", rev: 0, value: [1] },
      { key: "a", rev: 1, value: null },
      { key: "__proto__", rev: 0, value: { b: 1 } },
      { key: "gone", rev: 0, deleted: true },
    ]);
    await session.stop();
    expect((await session.get("/shared-state?key=a")).body.entries).toEqual({ a: { rev: 1, value: null } });
    expect(Object.keys(await session.state())).toEqual(["a", "__proto__", "gone"]);
    expect(refusal(await session.post("/state", { key: "a", value: 1 }))).toBe("409 SESSION_STOPPED");
  });

  test("is there before the agent's first line, and goes on counting after kill -9 of the host", async () => {
    const { machine, host, session } = await serve(AGENT);
    await session.post("/state", { key: "a", value: "kept" });
    await host.stop("SIGKILL");
    const next = (await machine.serve()).session;
    expect(await next.route("first")).toBe("kept");
    expect((await next.post("/state", { key: "a", value: 2 })).body.rev).toBe(1);
  });

  test.each(["/state", "/agent-state"])("%s refuses a stale rev, so of two racing writes one wins", async (path) => {
    const session = await shared.host.create();
    const write = (rev) => session.post(path, { key: "raced", value: rev, rev });
    expect(refusal(await write(0))).toBe("409 STALE_REV");
    for (const rev of [-1, 0]) {
      const responses = await Promise.all([write(rev), write(rev)]);
      expect(responses.map(({ status }) => status).sort()).toEqual([200, 409]);
      expect(responses.map(({ body }) => body.rev ?? body.error.rev)).toEqual([rev + 1, rev + 1]);
    }
  });

  test.each([
    ['state.set("k", { at: new Date() })', 'Cannot set state "k": item "at" is a Date'],
    ['state.set("k", undefined)', 'Cannot set state "k": the value is undefined'],
    ['state.set("k", "é".repeat(2 ** 19))', 'Cannot set state "k": the value is over 1 MiB'],
    ['state.set("", 1)', "must be text of 1 to 512 characters"],
    ['await shared.set("k", new Map())', 'Cannot set state "k": the value is a Map'],
    [
      'for (let at = 0; ; at++) state.set("big" + at, "x".repeat(1e6))',
      'Cannot set state "big67": the session\'s state would be over 64 MiB',
    ],
  ])("%s is refused at the call", async (code, message) => {
    const session = await shared.host.create();
    expect(await run(session, `try { ${code} } catch (error) { return [error.message, state.get("k")]; }`)).toEqual([
      expect.stringContaining(message),
      null,
    ]);
    await shared.host.post("/api/sessions/delete", { sessionId: session.id });
  });

  test.each([
    [{ key: "k" }],
    [{ key: "", value: 1 }],
    [{ key: "surface:a", value: 1 }],
    [{ key: "k", value: "x".repeat(2 ** 20) }],
    ['{"key":"k","value":1e999}'],
  ])("a bad write over HTTP is refused (%#)", async (body) => {
    expect(refusal(await shared.session.post("/state", body))).toBe("400 VALIDATION_FAILED");
  });

  test("gives copies, so that nothing changes unseen", async () => {
    expect(
      await run(
        shared.session,
        'const a = [1]; state.set("c", a); a.push(2); state.get("c").push(3); return state.get("c");',
      ),
    ).toEqual([1]);
  });

  test("forgets deleted keys in the end, and their rev still rises", async () => {
    const session = await shared.host.create();
    await run(
      session,
      'state.set("kept", 1); for (let at = 0; at <= 10_000; at++) { state.set("k" + at, 1); state.delete("k" + at); }',
    );
    await session.post("/reload");
    expect(await session.state()).toEqual({ kept: { rev: 0, value: 1 } });
    expect((await session.post("/state", { key: "k0", value: 1, rev: -1 })).body.rev).toBe(2);
  });

  test("ends the same in the runner and in every client, with no acknowledged write lost, through reloads and kills", async () => {
    const session = await shared.host.create();
    const key = fc.constantFrom("a", "b", "c", "d");
    const write = (by) => fc.record({ by: fc.constant(by), key });
    const step = fc.oneof(
      { arbitrary: write("http"), weight: 4 },
      { arbitrary: write("tool"), weight: 2 },
      { arbitrary: write("delete"), weight: 1 },
      { arbitrary: fc.record({ by: fc.constantFrom("reload", "kill", "connect") }), weight: 3 },
    );
    const rounds = await fc.sample(fc.array(step, { minLength: 3, maxLength: 5 }), { seed: 11, numRuns: 14 });
    expect(new Set(rounds.flat().map(({ by }) => by)).size).toBe(6);

    const clients = [await session.stream()];
    const acknowledged = [];
    let value = 0;
    const overHttp = async (body) => {
      const response = await session.post("/state", body);
      if (response.status === 200) acknowledged.push({ ...body, rev: response.body.rev });
      else expect(refusal(response)).toBe("502 RUNNER_CRASHED");
    };
    const actions = {
      http: (key) => overHttp({ key, value: ++value }),
      delete: (key) => overHttp({ key, op: "delete" }),
      tool: (key) => session.send(`call set ${JSON.stringify({ key, value: ++value })}`),
      reload: () => session.post("/reload"),
      connect: async () => clients.push(await session.stream()),
      kill: async () => signalIfAlive((await session.detail()).pid, "SIGKILL"),
    };
    for (const round of rounds) await Promise.all(round.map(({ by, key }) => actions[by](key)));
    await session.send("last");
    await until(async () => (await session.history()).at(-1) === "assistant: echo: last");
    ok(await session.post("/state", { key: "end", value: true }));

    const stored = await session.state();
    for (const client of clients) {
      await client.control("state", ({ key }) => key === "end");
      const mirror = new Map();
      for (const change of client.controls.filter(({ control }) => control === "state")) {
        expect(change.rev).toBeGreaterThan(mirror.get(change.key)?.rev ?? -1);
        mirror.set(change.key, change);
      }
      const values = Object.fromEntries(
        [...mirror.values()].filter(({ deleted }) => !deleted).map((change) => [change.key, change.value]),
      );
      expect(values).toEqual(await session.route("all"));
    }
    for (const write of acknowledged) {
      expect(stored[write.key].rev).toBeGreaterThanOrEqual(write.rev);
      if (stored[write.key].rev === write.rev) expect(stored[write.key].value).toBe(write.value);
    }
    expect(new Set(acknowledged.map(({ key, rev }) => key + rev)).size).toBe(acknowledged.length);
  }, 300_000);
});

describe("agent state", () => {
  test("is shared by one agent's sessions, whose updates never overwrite each other", async () => {
    const { machine, host, session } = await serve(AGENT);
    const other = await host.create();
    const add = (one) =>
      run(one, 'await Promise.all(Array.from({ length: 25 }, () => shared.update("n", (n = 0) => n + 1)));');
    await Promise.all([add(session), add(other)]);
    await run(session, 'await shared.set("a", 1); await shared.delete("a");');
    await other.post("/agent-state", { key: "b", value: 2 });
    expect(await run(other, 'return [await shared.snapshot(), await shared.get("n")];')).toEqual([{ b: 2, n: 50 }, 50]);

    machine.write({ "other.ts": AGENT });
    expect(await run(await host.create({ source: "./agent/other.ts" }), "return shared.snapshot();")).toEqual({});
    await host.post("/api/sessions/delete", { sessionId: other.id });
    await host.stop("SIGKILL");
    expect((await (await machine.serve()).session.get("/agent-state?key=n")).body.entries).toEqual({
      n: { rev: 49, value: 50 },
    });
  });

  test("can be written while a session shuts down", async () => {
    const session = await shared.host.create();
    await session.post("/state", { key: "farewell", value: true });
    await session.stop();
    expect((await session.get("/agent-state?key=left")).body.entries.left.value).toBe(true);
  });
});
