import { PassThrough } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { SessionStream } from "../../src/host/stream/session-stream.ts";
import { agentWith, replyOf, serve, serveForAll, tool, until } from "../support/index.ts";

const flood = tool(
  "flood",
  `for (let at = 0; at < 1000; at++) {
    onUpdate({ content: [{ type: "text", text: String(at).padEnd(100_000) }] });
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  return "done";`,
);
const AGENT = agentWith({ set: '({ body }) => state.set("key", body)' }, { fields: `customTools: [${flood}]` });
const shared = serveForAll(AGENT);

test("events have a kind, a rising id and the protocol version", async () => {
  const stream = await shared.session.stream();
  await shared.session.send("hi");
  await stream.turn();
  expect(stream.response.headers["content-type"]).toBe("text/event-stream");
  expect(stream.controls[0]).toEqual({ control: "session-status", state: "ready", reset: true });
  for (const [at, { id, event, data }] of stream.events.entries()) {
    expect(data).toMatchObject({ kind: event, protocolVersion: "0.1.0" });
    expect(id).toBeGreaterThan(stream.events[at - 1]?.id ?? 0);
  }
});

test("a stream that is cut after any event resumes with no gap and no repeat", async () => {
  const session = await shared.host.create();
  await session.route("set", "1");
  const whole = await session.stream();
  await session.send('call bash {"command":"echo hi"}');
  await whole.chunk("start");
  (await session.stream()).close();
  await whole.turn();
  await whole.control("session-state", ({ snapshot }) => !snapshot.busy && snapshot.stats.toolCalls === 1);
  for (const [at, { id }] of whole.events.entries()) {
    const resumed = await session.stream(id);
    await until(() => resumed.events.length >= whole.events.length - at - 1);
    expect(resumed.events).toEqual(whole.events.slice(at + 1));
    resumed.close();
  }
});

test.each([undefined, "0", "nonsense", "9007199254740991"])(
  "with the cursor %s a client gets the turn so far and the state",
  async (cursor) => {
    const session = await shared.host.create();
    await session.route("set", '"value"');
    const { promise: hold, resolve } = Promise.withResolvers();
    shared.model.script.push({ deltas: ["so far", ", and the rest"], hold });
    const early = await session.stream();
    await session.send("go");
    await early.chunk("text-delta");

    const late = await session.stream(cursor);
    await late.chunk("text-delta");
    expect(late.controls).toContainEqual({ control: "state", key: "key", value: "value", rev: 0 });
    expect((await late.control("session-state")).snapshot.busy).toBe(true);
    resolve();
    expect(await late.turn()).toEqual(await early.turn());
    expect(replyOf(late.chunks)).toBe("so far, and the rest");
  },
);

test("ids go on rising after a restart, and an old cursor gets a new picture", async () => {
  const { machine, host, session } = await serve(AGENT);
  const before = await session.stream();
  await session.ask("hi");
  await host.stop();
  const after = await (await machine.serve()).session.stream(before.events.at(-1).id);
  expect((await after.control("session-status")).reset).toBe(true);
  expect(after.events[0].id).toBeGreaterThan(before.events.at(-1).id);
});

test("a client that stops reading during 100 MB of output is closed, and another gets all of it", async () => {
  const session = await shared.host.create();
  const [stalled, reader] = [await session.stream(), await session.stream()];
  stalled.response.pause();
  await session.send("call flood");
  expect((await reader.turn()).filter(({ preliminary }) => preliminary)).toHaveLength(1000);
  stalled.response.resume();
  await until(() => stalled.closed);
  expect(stalled.chunks.length).toBeLessThan(500);
});

test("what is kept for replay is bounded, however long the turn", async () => {
  const stream = new SessionStream();
  stream.connect(new PassThrough().resume(), Number.NaN, () => []);
  stream.chunk({ type: "start" });
  stream.chunk({ type: "data-pi-message", data: { role: "user", content: "the question" } });
  stream.chunk({ type: "text-start", id: "a" });
  for (let at = 0; at < 100; at++) {
    stream.chunk({ type: "text-delta", id: "a", delta: "x".repeat(1e6) });
    await setImmediate();
  }
  expect(stream.turn.truncated).toBe(true);
  expect(stream.turn.chunks.map(({ type }) => type)).toEqual(["start", "data-pi-message", "text-start", "text-delta"]);
  expect(replyOf(stream.turn.chunks).length).toBeLessThan(9e6);
  stream.end();
});

test("calls that share an id in different steps each replay their own output", () => {
  const stream = new SessionStream();
  stream.chunk({ type: "start" });
  for (const output of ["first", "second"]) {
    stream.chunk({ type: "start-step" });
    stream.chunk({ type: "tool-input-available", toolCallId: "call_0", toolName: "t", input: {} });
    stream.chunk({ type: "tool-output-available", toolCallId: "call_0", output });
  }
  expect(stream.turn.chunks.flatMap(({ output }) => output ?? [])).toEqual(["first", "second"]);
  stream.end();
});
