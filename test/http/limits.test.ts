import { createHmac } from "node:crypto";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { StreamClient } from "../../src/host/stream/client.ts";
import {
  addRoute,
  agentWith,
  ok,
  publish,
  refusal,
  serve,
  serveForAll,
  textOf,
  until,
  withDatabase,
} from "../support/index.ts";

const MiB = 2 ** 20;
const SMALL_HEAP = { env: { NODE_OPTIONS: "--max-old-space-size=256" } };
const TOO_LARGE = "413 PAYLOAD_TOO_LARGE";
const TOO_MANY = "429 TOO_MANY_REQUESTS";
const INVALID = "400 VALIDATION_FAILED";
const ENDLESS = { deltas: ["working"], hold: new Promise(() => {}) };

const AGENT = agentWith(
  {
    text: '({ body }) => "x".repeat(body)',
    hold: "() => gate.promise",
    log: "({ body }) => { for (let at = 1; at <= body; at++) console.log(at); }",
    frame: `({ body }) => {
      const piece = Buffer.alloc(2 ** 20, "x");
      for (let left = body; left > 0; ) left -= writeSync(4, piece, 0, Math.min(left, piece.length));
      return new Promise(() => {});
    }`,
  },
  {
    top: `import { writeSync } from "node:fs";
      const gate = Promise.withResolvers();
      process.on("SIGUSR2", () => gate.resolve(null));`,
    fields: 'noTools: "all"',
  },
);

const outcome = (response) => (response.status < 300 ? "ok" : refusal(response));
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
/** The host may close a connection whose body it refuses, so only the length is sent. */
const claiming = (bytes) => ({ headers: { "content-length": bytes } });

async function expectEdge(limit, past, attempt) {
  expect([outcome(await attempt(limit)), outcome(await attempt(limit + 1))]).toEqual(["ok", past]);
}

async function tally(requests) {
  const counts = {};
  for (const one of (await Promise.all(requests)).map(outcome)) counts[one] = (counts[one] ?? 0) + 1;
  return counts;
}

/** Few enough at a time for the system's queue of connections. */
async function fill(count, request) {
  for (let done = 0; done < count; done += 100)
    (await Promise.all(times(Math.min(100, count - done), request))).forEach(ok);
}

/** Keeps the session in a turn, so that what it is sent waits. */
async function occupy({ model }, session) {
  model.respond = (messages) => (textOf(messages.at(-1)) === "work" ? ENDLESS : undefined);
  await session.send("work");
  await until(() => model.requests.some(({ messages }) => textOf(messages.at(-1)) === "work"));
}

describe("a host with a small heap", () => {
  const it = serveForAll(AGENT, SMALL_HEAP);
  const route = (fields = {}) =>
    it.host.post("/api/routes", { eventType: "a:b", target: { kind: "session", sessionId: it.session.id }, ...fields });

  test.each([
    ["a message's body", 32 * MiB, () => `${it.session.path}/messages`, { message: "hi" }],
    ["a state write's body", 4 * MiB, () => `${it.session.path}/state`, { key: "k", value: 1 }],
    ["any other body", MiB, () => "/api/events", { type: "no:route" }],
  ])("%s", (_name, limit, path, fields) =>
    expectEdge(limit, TOO_LARGE, (bytes) =>
      bytes > limit
        ? it.host.post(path(), "", claiming(bytes))
        : it.host.post(path(), JSON.stringify(fields).padEnd(bytes)),
    ),
  );

  test("a webhook call's body", async () => {
    const { webhook } = ok(await it.host.post("/api/webhooks", { name: "big", source: "ci", prompt: "Look" }));
    const body = JSON.stringify({ text: "x".repeat(5 * MiB - '{"text":""}'.length) });
    const signature = `sha256=${createHmac("sha256", webhook.secret).update(body).digest("hex")}`;
    const headers = { "x-hub-signature-256": signature, "x-github-event": "push", "x-github-delivery": "1" };
    expect(outcome(await it.host.post(webhook.path, body, { token: false, headers }))).toBe("ok");
  });

  test("an upload", () => expectEdge(25 * MiB, TOO_LARGE, (bytes) => it.session.upload("a.bin", Buffer.alloc(bytes))));

  test("JSON nesting", () =>
    expectEdge(200, "400 INVALID_JSON", (depth) =>
      it.session.post("/state", `{"key":"deep","value":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`),
    ));

  test("a route's reply", () =>
    expectEdge(64 * MiB, "502 ROUTE_HANDLER_ERROR", (bytes) => it.session.post("/agent-routes/text", bytes - 2)));

  test.each(["/state", "/agent-state"])("a key and a value in %s", async (path) => {
    await expectEdge(512, INVALID, (length) => it.session.post(path, { key: "k".repeat(length), value: 1 }));
    await expectEdge(MiB, INVALID, (bytes) => it.session.post(path, { key: "k", value: "x".repeat(bytes - 2) }));
  });

  test("open requests", async () => {
    const { session } = it;
    const { pid } = await session.detail();
    const requests = times(2049, () => session.get("/agent-routes/hold"));
    await Promise.race(requests);
    process.kill(pid, "SIGUSR2");
    expect(await tally(requests)).toEqual({ ok: 2048, [TOO_MANY]: 1 });
  });

  test("waiting messages, when the last ones come at once", async () => {
    const session = await it.host.create();
    await occupy(it, session);
    const send = () => session.post("/messages", { message: "later" });
    await fill(990, send);
    expect(await tally(times(20, send))).toEqual({ ok: 10, [TOO_MANY]: 10 });
    expect(ok(await session.post("/clear_queue")).followUp).toHaveLength(1000);
    await session.stop();
  });

  test("streams, when the last ones come at once", async () => {
    const session = await it.host.create();
    const streams = [];
    for (let at = 0; at < 4; at++) streams.push(...(await Promise.all(times(255, () => session.stream()))));
    const last = await Promise.allSettled(times(8, () => session.stream()));
    expect(last.flatMap(({ reason }) => reason?.message ?? [])).toEqual(times(4, () => "The stream answered 429"));
    await session.stop();
    for (const stream of streams) stream.close();
  });

  test("attachments of one message", async () => {
    const { session } = it;
    const ids = await Promise.all(times(101, async () => ok(await session.upload("a.txt", "a")).attachment.id));
    await expectEdge(100, INVALID, (count) =>
      session.post("/messages", { message: "see", attachmentIds: ids.slice(0, count) }),
    );
  });

  test("a prompt template, a task and an answer", async () => {
    const { host, session } = it;
    await expectEdge(65_536, INVALID, (length) => route({ promptTemplate: "x".repeat(length) }));
    await expectEdge(65_536, INVALID, (length) => host.post("/api/runners/spawn", { prompt: "x".repeat(length) }));
    await expectEdge(65_536, INVALID, async (length) => {
      const fields = { target: { sessionId: session.id }, responseContract: {} };
      const [{ deliveryId }] = (await publish(host, "ask:me", {}, fields)).deliveries;
      return host.post(`/api/deliveries/${deliveryId}/response`, { response: "x".repeat(length) });
    });
  });

  test("event routes to one session, and filters in one", async () => {
    await expectEdge(50, INVALID, (count) => route({ filters: times(count, (value) => ({ field: "n", value })) }));
    const { routes } = ok(await it.host.get(`/api/routes?sessionId=${it.session.id}`));
    await fill(190 - routes.length, () => route());
    expect(await tally(times(20, () => route()))).toEqual({ ok: 10, [TOO_MANY]: 10 });
    const toDefault = () => route({ target: { kind: "session", sessionId: "default" } });
    await fill(200, toDefault);
    expect(outcome(await toDefault())).toBe(TOO_MANY);
  });

  test("a session's log", async () => {
    const { session } = it;
    await session.route("log", 1001);
    const { entries } = ok(await session.get("/logs?limit=2000"));
    expect(entries.map(({ msg }) => msg)).toEqual(times(1000, (at) => `${at + 2}`));
  });

  test("events for a stream to resume from", async () => {
    const { session } = it;
    const stream = await session.stream();
    ok(await session.post("/state", { key: "mark", value: 1 }));
    await stream.control("state", ({ key }) => key === "mark");
    const { id } = stream.events.at(-1);
    const resumesAfter = async (megabytes) => {
      await fill(megabytes, () => session.post("/state", { key: "k", value: "x".repeat(1e6) }));
      const late = await session.stream(id);
      const first = await until(() => late.events[0]);
      late.close();
      return first.id === id + 1;
    };
    expect([await resumesAfter(2), await resumesAfter(3)]).toEqual([true, false]);
    stream.close();
  });

  test("one frame from a runner", async () => {
    const { session } = it;
    const response = await session.post("/agent-routes/frame", 400 * MiB + 1);
    expect([refusal(response), response.body.error.message]).toEqual([
      "502 RUNNER_CRASHED",
      expect.stringContaining("larger than 400 MiB"),
    ]);
    expect(await session.route("text", 1)).toBe("x");
  });

  test("unfinished sessions of one spawn route", async () => {
    it.model.respond = () => ENDLESS;
    await addRoute(it.host, "job:new", { concurrency: 1 });
    const send = () => it.host.post("/api/events", { type: "job:new" });
    await fill(990, send);
    expect(await tally(times(20, send))).toEqual({ ok: 10, [TOO_MANY]: 10 });
  });
});

test("attachments and unfinished deliveries of one session, when the last ones come at once", async () => {
  const { machine, host } = await serve(AGENT, SMALL_HEAP);
  const { id } = await host.create();
  await addRoute(host, "a:b", { id });
  ok(await host.sessionOf({ id }).upload("a.txt", "a"));
  await host.sessionOf({ id }).stop();
  await publish(host, "a:b");
  await host.stop();
  // Copies of the one row stand for the ten thousand requests that would make them.
  withDatabase(machine, (database) => {
    for (const table of ["attachments", "deliveries"]) {
      const names = Object.keys(database.prepare(`select * from ${table}`).get()).filter((name) => name !== "seq");
      const values = names.map((name) => (name === "id" ? "id || n" : name));
      database.exec(`with recursive copies(n) as (select 1 union all select n + 1 from copies where n < 9989)
        insert into ${table} (${names}) select ${values} from ${table}, copies`);
    }
  });

  const again = await machine.serve(undefined, SMALL_HEAP);
  const session = again.sessionOf({ id });
  const fire = (fireId) => again.post("/api/events", { type: "a:b", fireId });
  expect(await tally(times(40, (at) => fire(`${at >> 3}`)))).toEqual({ ok: 40 });
  expect(await tally(times(20, () => fire()))).toEqual({ ok: 5, [TOO_MANY]: 15 });
  expect(await tally(times(20, () => session.upload("a.txt", "a")))).toEqual({ ok: 10, [TOO_MANY]: 10 });
});

test("unfinished children of one parent", async () => {
  const { session, model } = await serve(agentWith({}), SMALL_HEAP);
  model.respond = () => ENDLESS;
  const spawn = () => session.post("/tools/spawn_session", { prompt: "work" });
  await fill(990, spawn);
  const results = (await Promise.all(times(20, spawn))).map(ok);
  expect(results.flatMap(({ isError, content }) => (isError ? content[0].text : []))).toEqual(
    times(10, () => expect.stringContaining("1000 sessions are already waiting")),
  );
});

test.each([
  [96, false],
  [97, true],
])("%i MiB of events waiting for a client that still reads closes it: %s", (megabytes, isClosed) => {
  const sink = new Writable({ write() {} });
  const client = new StreamClient(sink);
  const event = Buffer.alloc(MiB);
  for (let count = 0; count <= megabytes; count++) client.send(event);
  expect(sink.destroyed).toBe(isClosed);
  sink.destroy();
});

test("a client with 9 MiB waiting is closed once it stops reading, but not for a pause of the host's own", async () => {
  const taken = [];
  const sink = new Writable({ write: (_slice, _encoding, done) => taken.push(done) });
  const client = new StreamClient(sink);
  for (let count = 0; count < 12; count++) client.send(Buffer.alloc(MiB));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
  client.send(Buffer.alloc(1));
  await sleep(0);
  taken.pop()();
  expect(sink.destroyed).toBe(false);
  client.send(Buffer.alloc(1));
  await until(() => sink.destroyed);
});

test("sessions waiting for a runner", async () => {
  const served = await serve(AGENT, { ...SMALL_HEAP, args: ["--max-runners", "1"] });
  const { host, session } = served;
  await occupy(served, session);
  const requests = times(513, () => host.post("/api/sessions", {}));
  expect(refusal(await Promise.race(requests))).toBe("503 AT_CAPACITY");
  await host.stop();
  expect(await tally(requests)).toEqual({ "503 AT_CAPACITY": 1, "503 SHUTTING_DOWN": 512 });
});
