import { appendFileSync, readFileSync, rmSync, truncateSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agentWith, descendants, refusal, running, serve, signalIfAlive, until } from "../support/index.ts";

const AGENT = agentWith({
  count: '() => { state.set("n", (state.get("n") ?? 0) + 1); return state.get("n"); }',
  spin: "() => { while (true); }",
  slow: "() => new Promise(() => {})",
  exit: "() => process.exit(1)",
});
const never = new Promise(() => {});
const killRunner = async (session) => process.kill((await session.detail()).pid, "SIGKILL");
const transcriptOf = async (session) => (await session.get("/state")).body.state.sessionFile;

/** Has the agent run one command in the background and one in the foreground, and returns their pids. */
async function startSleepers(host) {
  await host.session.ask('call bash {"command":"sleep 601 >/dev/null 2>&1 & echo $!"}');
  const background = Number.parseInt((await host.session.history()).at(-2).replace("toolResult: ", ""), 10);
  await host.session.send('call bash {"command":"sleep 602"}');
  const { pid } = await until(() => descendants(host.child.pid).find(({ command }) => command === "sleep 602"));
  expect(running([background, pid])).toHaveLength(2);
  await until(async () => (await host.session.history()).length === 6);
  return [background, pid];
}

test("after kill -9 of a runner, the session answers at once with its history and state, and its processes are gone", async () => {
  const { host, session, model } = await serve(AGENT);
  expect(await session.route("count")).toBe(1);
  const sleepers = await startSleepers(host);
  const stream = await session.stream();
  const history = await session.history();

  await killRunner(session);
  expect(await session.route("count")).toBe(2);
  expect((await stream.turn()).at(-1).errorText).toContain("interrupted");
  expect(await session.history()).toEqual(history);
  expect((await session.detail()).interrupted).toBe(true);
  await until(() => running(sleepers).length === 0, 5000);

  const asked = model.requests.length;
  await session.ask("again");
  expect(model.requests).toHaveLength(asked + 1);
  expect((await session.detail()).interrupted).toBeUndefined();
});

test("after kill -9 of the host no process is left, and a new host carries on with what was acknowledged", async () => {
  const { machine, host, session } = await serve(AGENT);
  await session.route("count");
  const sleepers = await startSleepers(host);
  await session.send("queued");
  const spinning = await host.create();
  spinning.route("spin").catch(() => {});
  const history = await session.history();
  const all = [...sleepers, ...descendants(host.child.pid).map(({ pid }) => pid)];

  await host.stop("SIGKILL");
  await until(() => running(all).length === 0, 5000);

  const next = await machine.serve();
  expect(next.session.id).toBe(session.id);
  expect(await next.session.route("count")).toBe(2);
  await until(async () => (await next.session.history()).at(-1) === "assistant: echo: queued");
  // The runner may have had time to record the end of the command that was cut off.
  const after = await next.session.history();
  expect(after.slice(0, history.length)).toEqual(history);
  expect(after.slice(history.length).filter((line) => line.startsWith("user: "))).toEqual(["user: queued"]);
  expect(await next.sessionOf(spinning).route("count")).toBe(1);
});

test.each(["SIGKILL", "SIGTERM"])(
  "a turn that %s of the host cut off is shown as interrupted, and not run again",
  async (signal) => {
    const { machine, host, model } = await serve(AGENT);
    const session = await host.create();
    model.script.push({ deltas: ["part"], hold: never });
    const stream = await session.stream();
    await session.send("go");
    await stream.chunk("text-delta");
    const processes = descendants(host.child.pid).map(({ pid }) => pid);
    expect((await host.stop(signal)).exitCode).toBe(signal === "SIGTERM" ? 0 : signal);
    await until(() => running(processes).length === 0, 5000);
    if (signal === "SIGTERM") await stream.control("error", ({ code }) => code === "shutdown");

    const again = (await machine.serve()).sessionOf(session);
    expect((await again.get("/messages")).body.interrupted).toBe(true);
    await again.route("count");
    expect(model.requests).toHaveLength(1);
  },
);

test("a runner that blocks its event loop is replaced, and one that is only slow is not", async () => {
  const { session } = await serve(AGENT, { env: { PI_WEB_AGENT_ROUTE_TIMEOUT_MS: "1500" } });
  const { pid } = await session.detail();
  expect(refusal(await session.get("/agent-routes/slow"))).toBe("504 ROUTE_TIMEOUT");
  expect([await session.route("count"), (await session.detail()).pid]).toEqual([1, pid]);

  expect(refusal(await session.get("/agent-routes/spin"))).toBe("504 ROUTE_TIMEOUT");
  expect(await session.route("count")).toBe(2);
  expect(running([pid])).toEqual([]);
  expect(await session.log()).toContain("blocked its event loop");
});

test("a call that ends its runner gets a coded error and is not repeated", async () => {
  const { session } = await serve(AGENT);
  expect(refusal(await session.get("/agent-routes/exit"))).toBe("502 RUNNER_CRASHED");
  expect(await session.route("count")).toBe(1);
  expect((await session.log()).match(/exited with code 1/g)).toHaveLength(1);
});

test("an agent that keeps crashing is started again ever more slowly, then only on request", async () => {
  const crash =
    '(pi) => pi.on("session_start", () => { setTimeout(() => process.exit(1), 600); console.log("started"); })';
  const { session } = await serve(agentWith({}, { fields: `extensions: [${crash}]` }));
  const starts = async () =>
    (await session.get("/logs")).body.entries.filter(({ msg }) => msg === "started").map(({ ts }) => ts);
  await until(async () => (await starts()).length === 7 && (await session.detail()).activity === "error", 80_000);
  const times = await starts();
  expect(times[6] - times[5]).toBeGreaterThan(5000);
  expect(await session.detail()).toMatchObject({ status: "asleep", error: { code: "RUNNER_CRASHED" } });
});

test("a message that kills every runner is parked in the queue, and does not block the next", async () => {
  const hook = '(pi) => pi.on("input", ({ text }) => { if (text === "poison") process.exit(1); })';
  const { session } = await serve(agentWith({}, { fields: `extensions: [${hook}]` }));
  await session.send("poison");
  await until(async () => (await session.log()).includes("stays in the queue"));
  await session.send("fine");
  await until(async () => (await session.history()).includes("assistant: echo: fine"));
  expect((await session.post("/clear_queue")).body.followUp).toEqual(["poison"]);
});

test("every acknowledged message is in the transcript once, in order, whenever runners and the host are killed", async () => {
  const { machine, ...first } = await serve(AGENT);
  let { host } = first;
  const deck = [...Array(46).fill("none"), ...Array(9).fill("runner"), ...Array(5).fill("host")];
  const [faults] = await fc.sample(fc.shuffledSubarray(deck, { minLength: deck.length }), { seed: 7, numRuns: 1 });
  const acknowledged = [];
  for (const [at, fault] of faults.entries()) {
    const { pid } = await host.session.detail();
    acknowledged.push((await host.session.send(`m${at}`)).messageId);
    if (fault === "runner") signalIfAlive(pid, "SIGKILL");
    if (fault === "host") {
      await host.stop("SIGKILL");
      host = await machine.serve();
    }
  }
  const delivered = async () => (await host.session.messages()).flatMap(({ messageId }) => messageId ?? []);
  await until(async () => (await delivered()).includes(acknowledged.at(-1)));
  expect(await delivered()).toEqual(acknowledged);
}, 300_000);

describe("a damaged transcript keeps every whole entry", () => {
  test.each([
    ["half a line at its end", (file) => appendFileSync(file, '{"type":"message","id":"cut","parentId":')],
    ["its last line cut in half", (file) => truncateSync(file, readFileSync(file).length - 100)],
    ["no file at all", (file) => rmSync(file)],
  ])("with %s, resumed twice at once", async (_name, damage) => {
    const { host, session, model } = await serve(agentWith({}, { top: "console.log('started');" }));
    await session.ask("one");
    const file = await transcriptOf(session);
    await session.stop();
    damage(file);

    await Promise.all([host.create({ resumeId: session.id }), host.create({ resumeId: session.id })]);
    await session.ask("two");
    expect(await session.history()).toEqual(["user: one", "assistant: echo: one", "user: two", "assistant: echo: two"]);
    expect(model.requests.at(-1).messages).toHaveLength(4);
    expect((await session.log()).match(/started/g)).toHaveLength(2);
  });
});

test("a spare that was killed is replaced unnoticed", async () => {
  const { host, session } = await serve(AGENT);
  const { pid } = await session.detail();
  const spare = await until(() =>
    descendants(host.child.pid).find((one) => one.pid !== pid && one.command.includes("--spare")),
  );
  process.kill(spare.pid, "SIGKILL");
  expect(await (await host.create()).route("count")).toBe(1);
});

test("messages that wait when a runner exits of its own accord are delivered by the next", async () => {
  const { session, model } = await serve(agentWith({ leave: "() => process.exit(0)" }));
  model.script.push({ deltas: ["part"], hold: never });
  await session.send("first");
  await until(() => model.requests.length === 1);
  await session.send("second");
  await session.get("/agent-routes/leave");
  await until(async () => (await session.history()).includes("assistant: echo: second"));
});

test("a runner that the system refuses to start is an error, and later ones start", async () => {
  const { host } = await serve(AGENT);
  const env = { TZ: "Asia/Tokyo", ...Object.fromEntries([..."abc"].map((name) => [name, "漢".repeat(99_000)])) };
  for (const _attempt of [1, 2, 3])
    expect((await host.post("/api/sessions", { env })).body.error.message).toContain("E2BIG");
  expect(await (await host.create({ env: { TZ: "Asia/Tokyo" } })).route("count")).toBe(1);
});
