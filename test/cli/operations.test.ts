import { readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  addRoute,
  agentWith,
  EventStream,
  newMachine,
  ok,
  publish,
  refusal,
  serve,
  until,
  untilDelivery,
  writeFiles,
} from "../support/index.ts";

const AGENT = agentWith(
  {
    ping: "() => true",
    hog: "() => { const kept = []; for (;;) kept.push(Buffer.alloc(1e6, 1), new Array(1e4).fill(0).map(Math.random)); }",
  },
  { fields: 'noTools: "all"' },
);

test("a named token shows on what it sends, and revoking it ends its cookie and its streams", async () => {
  const { machine, host, session } = await serve(AGENT);
  const token = async (...args) => (await machine.piWeb(["token", ...args, "agent"]).exited).stdout.trim();
  const headers = { authorization: `Bearer ${await token("create", "ana")}` };
  const as = { token: false, headers };
  expect((await machine.piWeb(["token", "create", "ana", "agent"]).exited).stderr).toMatch("has a token already");
  expect(await token("list")).toMatch(/^\d{4}-\d\d-\d\d {2}ana$/);
  const cookie = (await host.post("/api/sign-in", {}, as)).headers["set-cookie"][0].split(";")[0];
  const stream = await EventStream.open(`${host.url}${session.path}/stream`, { cookie });
  ok(await session.post("/ask", { message: "Hi" }, { token: false, headers: { cookie } }));
  await session.ask("Mine");
  expect((await session.messages()).map(({ sender }) => sender)).toEqual(["ana", undefined, undefined, undefined]);
  ok(await host.post("/api/events", { type: "a:b", source: { name: "boss" } }, as));
  expect((await host.get("/api/events")).body.events[0].source.name).toBe("ana");
  expect(refusal(await host.post("/api/tokens", { name: "more" }, as))).toBe("403 FORBIDDEN");

  expect(await token("revoke", "ana")).toBe("Revoked ana");
  await until(() => stream.closed);
  for (const sent of [headers, { cookie }])
    expect(refusal(await host.get("/api/sessions", { token: false, headers: sent }))).toBe("401 UNAUTHORIZED");
  await host.stop();
  const offline = await token("create", "script");
  expect(
    (await (await machine.serve()).get("/api/sessions", { token: false, headers: { "x-api-key": offline } })).status,
  ).toBe(200);
});

test("token create names its agent, and refuses a folder that has none", async () => {
  const machine = await newMachine();
  machine.write(AGENT);
  const create = (cwd) => machine.piWeb(["token", "create", "bob"], { cwd }).exited;
  expect(await create(machine.cwd)).toMatchObject({
    exitCode: 1,
    stdout: "",
    stderr: expect.stringContaining("no agent"),
  });
  expect(await create(machine.agentDir)).toMatchObject({
    stdout: expect.stringMatching(/^pw_\S+\n$/),
    stderr: expect.stringContaining(machine.agentDir),
  });
});

test("metrics count runners, starts, routes, deliveries and tokens", async () => {
  const { host, session } = await serve(AGENT);
  await session.route("ping");
  await addRoute(host, "a:b", session);
  await untilDelivery(host, (await publish(host, "a:b")).deliveries[0]);
  const { text } = await host.get("/metrics");
  const lines = text.trim().split("\n");
  expect(
    lines.filter((line) => !/^(# (HELP|TYPE) \w+ .+|\w+(\{\w+="[^"]*"(,\w+="[^"]*")*\})? [\d.e-]+)$/.test(line)),
  ).toEqual([]);
  expect(lines).toEqual(
    expect.arrayContaining([
      "pi_web_spawn_seconds_count 1",
      'pi_web_route_seconds_bucket{route="ping",le="+Inf"} 1',
      'pi_web_deliveries_total{outcome="completed"} 1',
      'pi_web_tokens_total{kind="output"} 5',
      "pi_web_cost_dollars_total 0",
      expect.stringMatching(/^pi_web_runners\{state="(idle|busy)"\} 1$/),
    ]),
  );
});

test("a runner past its memory is replaced, even in a loop that never yields", async () => {
  const { session } = await serve(AGENT, { args: ["--runner-memory", "300"] });
  expect((await session.get("/agent-routes/hog")).body.error.message).toMatch("went over --runner-memory, 300 MB");
  expect(await session.route("ping")).toBe(true);
});

test("SIGTERM lets a running turn end, starts no other, and gives up at its time", async () => {
  const { machine, host, session, model } = await serve(AGENT, { env: { PI_WEB_DRAIN_MS: "60000" } });
  await addRoute(host, "a:b", session);
  const hold = Promise.withResolvers();
  model.script.push({ deltas: ["Nearly ", "there"], hold: hold.promise });
  const asked = session.post("/ask", { message: "Go" });
  await until(() => model.requests.length === 1);
  host.child.kill("SIGTERM");
  await host.printed(/Waiting up to 60000 ms/);
  expect([
    refusal(await host.get("/api/health")),
    refusal(await session.post("/messages", { message: "More" })),
  ]).toEqual(["503 SHUTTING_DOWN", "503 SHUTTING_DOWN"]);
  const { deliveries } = await publish(host, "a:b");
  hold.resolve();
  expect([(await asked).body.text, (await host.exited).exitCode, model.requests.length]).toEqual([
    "Nearly there",
    0,
    1,
  ]);

  const next = await machine.serve(undefined, { env: { PI_WEB_DRAIN_MS: "200" } });
  await untilDelivery(next, deliveries[0]);
  model.script.push({ deltas: ["Never"], hold: new Promise(() => {}) });
  const cutOff = next.session.post("/ask", { message: "Go" });
  await until(() => model.script.length === 0);
  expect([(await next.stop("SIGTERM")).exitCode, (await cutOff).body.error.message]).toEqual([
    0,
    expect.stringContaining("interrupted"),
  ]);
});

test("a backup taken amid writes serves all that was acknowledged before it", async () => {
  const { machine, host, session } = await serve(AGENT);
  await session.ask("Remember me");
  const { displayUrl } = ok(await session.upload("a.txt", "bytes"));
  let acknowledged = 0;
  let isOver = false;
  const writing = (async () => {
    while (!isOver) acknowledged = ok(await session.post("/state", { key: "n", value: 1 })).rev;
  })();
  await until(() => acknowledged > 10);
  const before = acknowledged;
  const target = join(machine.root, "my backup");
  const backUp = () => machine.piWeb(["backup", target, "agent"]).exited;
  expect((await backUp()).exitCode).toBe(0);
  isOver = true;
  await writing;
  expect((await backUp()).stderr).toMatch("is not empty");
  expect(statSync(target).mode & 0o077).toBe(0);

  const [real, link] = [writeFiles(join(machine.root, "disk"), {}), join(machine.root, "link")];
  symlinkSync(real, link);
  expect((await machine.piWeb(["backup", link, "agent"]).exited).exitCode).toBe(0);
  expect(readdirSync(real)).toEqual(["pi-web.db", "sessions"]);

  await host.post("/api/sessions/delete", { sessionId: session.id });
  const copy = await machine.serve(undefined, { args: ["--data-dir", target] });
  expect((await copy.session.state()).n.rev).toBeGreaterThanOrEqual(before);
  expect((await copy.get(displayUrl)).text).toBe("bytes");
  await copy.session.ask("Again");
  expect(await copy.session.history()).toHaveLength(4);
});
