import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  agentWith,
  descendants,
  ok,
  postgresForAll,
  publish,
  refusal,
  running,
  SKIP_POSTGRES,
  until,
  untilDelivery,
  untilHealthy,
} from "../support/index.ts";

const AGENT = agentWith(
  {
    put: "({ body }) => state.set(body.key, body.value)",
    later: "({ body }) => void setTimeout(() => state.set(body.key, body.value), 500)",
    slow: "() => new Promise((resolve) => setTimeout(resolve, 30, true))",
    pid: "() => process.pid",
    endless: '({ body }) => new Promise(() => appendFileSync(body, "began\\n"))',
  },
  { top: 'import { appendFileSync } from "node:fs";', fields: 'noTools: "all"' },
);
const never = new Promise(() => {});

describe.skipIf(SKIP_POSTGRES)("three hosts", () => {
  const it = postgresForAll();

  test("after kill -9 of its owner, a session goes on elsewhere with all that was acknowledged", async () => {
    const { cluster, hosts, model } = await it.serve(AGENT);
    const owner = await cluster.ownerOf(hosts[0].session);
    const { session } = cluster.others(owner)[0];
    await session.ask("first");
    await session.route("put", { key: "kept", value: 1 });
    ok(await session.upload("note.txt", "a note"));
    model.script.push({ deltas: ["half", "never"], hold: never });
    const stream = await session.stream();
    await session.send("cut off");
    await until(() => stream.chunks.some(({ delta }) => delta === "half"));
    await session.send("queued");
    const children = descendants(owner.child.pid).map(({ pid }) => pid);
    await owner.stop("SIGKILL");

    expect((await session.state()).kept.value).toBe(1);
    expect(cluster.others()).toContain(await cluster.ownerOf(session));
    await expect
      .poll(async () => (await session.history()).at(-1), { timeout: 20_000 })
      .toBe("assistant: echo: queued");
    expect((await session.history()).filter((line) => line.startsWith("user"))).toEqual([
      "user: first",
      "user: cut off",
      "user: queued",
    ]);

    expect(JSON.stringify(model.requests.at(-1).messages)).toContain("echo: first");
    expect((await session.host.get(ok(await session.get("/attachments")).attachments[0].displayUrl)).text).toBe(
      "a note",
    );
    expect([stream.closed, running(children)]).toEqual([true, []]);

    model.script.push({ deltas: ["once", "never"], hold: never });
    const next = await cluster.ownerOf(session);
    const [last] = cluster.others(next);
    const again = await last.session.stream();
    await last.session.send("cut off again");
    await until(() => again.chunks.some(({ delta }) => delta === "once"));
    await next.stop("SIGKILL");
    expect(ok(await last.session.get("/messages")).interrupted).toBe(true);
  });

  test("a host that was paused past its lease writes nothing late, and joins again", async () => {
    const { cluster, hosts, model } = await it.serve(AGENT);
    const owner = await cluster.ownerOf(hosts[0].session);
    const { session } = cluster.others(owner)[0];
    const runner = await session.route("pid");
    const paused = Promise.withResolvers();
    model.script.push({ deltas: ["too ", "late"], hold: paused.promise });
    await session.send("old");
    await until(() => model.requests.length > 0);
    await session.route("later", { key: "by", value: "former owner" });
    owner.child.kill("SIGSTOP");
    paused.resolve();
    let late;
    try {
      await until(async () => (await session.get()).status === 200);
      await session.route("put", { key: "by", value: "new owner" });
      await session.ask("new");
      late = owner.session.post("/state", { key: "by", value: "late request" });
      await sleep(100);
    } finally {
      owner.child.kill("SIGCONT");
    }
    expect(refusal(await late)).toBe("503 STORE_UNAVAILABLE");
    await owner.printed(/has a new lease/);
    await untilHealthy(owner);
    expect(running([runner])).toEqual([]);
    expect(await cluster.query("select json from state where key = 'by'")).toEqual([{ json: '"new owner"' }]);
    expect(await cluster.query("select json from entries where json like '%too late%'")).toEqual([]);
    expect((await owner.session.history()).at(-1)).toBe("assistant: echo: new");
  });

  test("while the database is away requests get 503, and after its crash nothing is lost", async () => {
    const { hosts, model } = await it.serve(AGENT);
    const [{ session }] = hosts;
    await session.route("put", { key: "kept", value: 1 });
    model.script.push({ deltas: ["half", "never"], hold: never });
    const { deliveries } = await publish(hosts[1], "job:new", {}, { target: { sessionId: session.id } });
    await until(() => model.requests.length > 0);
    await session.send("queued");
    await it.postgres.crash();
    try {
      for (const host of hosts) {
        for (const path of ["/api/health", "/api/sessions", `${session.path}/agent-routes/pid`])
          await expect
            .poll(async () => refusal(await host.get(path)), { timeout: 20_000 })
            .toBe("503 STORE_UNAVAILABLE");
      }
    } finally {
      await it.postgres.run();
    }
    await Promise.all(hosts.map(untilHealthy));
    await untilDelivery(hosts[2], deliveries[0]);
    for (const host of hosts) expect((await host.session.state()).kept.value).toBe(1);
    await expect.poll(() => session.history(), { timeout: 20_000 }).toContain("assistant: echo: queued");
    expect((await session.history()).filter((line) => line === "user: queued")).toHaveLength(1);
  });

  test("a call that outlasts its host's drain fails, and is not run again where the session goes", async () => {
    const { cluster, hosts, machine } = await it.serve(AGENT, { hosts: 2, env: { PI_WEB_DRAIN_MS: "0" } });
    const owner = await cluster.ownerOf(hosts[0].session);
    const files = ["a", "b"].map((name) => join(machine.root, name));
    const calls = hosts.map(({ session }, at) => session.post("/agent-routes/endless", JSON.stringify(files[at])));
    await until(() => files.every(existsSync));
    await owner.stop();
    expect((await Promise.all(calls)).map(refusal)).toEqual(["502 RUNNER_CRASHED", "502 RUNNER_CRASHED"]);
    await cluster.others()[0].session.route("pid");
    expect(files.map((file) => readFileSync(file, "utf8"))).toEqual(["began\n", "began\n"]);
  });

  test("a host that is held up amid a flood of events has one connection waiting, and goes on answering", async () => {
    const { cluster, hosts } = await it.serve(AGENT, { hosts: 1 });
    const [host] = hosts;
    const holder = new pg.Client(cluster.database);
    await holder.connect();
    onTestFinished(() => holder.end());
    await holder.query("begin; lock table events");
    const published = [];
    for (let count = 0; count < 20; count++) {
      published.push(publish(host, "job:new", {}, { target: { sessionId: host.session.id, deliverAs: "followUp" } }));
      ok(await host.get("/api/sessions"));
    }
    const waiting =
      "select count(*)::int from pg_stat_activity where wait_event_type = 'Lock' and query ~ '^insert|advisory'";
    await expect.poll(() => cluster.query(waiting), { timeout: 10_000 }).toEqual([{ count: 1 }]);
    await holder.query("commit");
    expect((await Promise.all(published)).filter(({ created }) => created)).toHaveLength(20);
  });

  test("a rolling restart fails no request at a balancer that follows the readiness check", {
    timeout: 180_000,
  }, async () => {
    const { cluster, hosts, model } = await it.serve(AGENT, {
      env: { PI_WEB_DRAIN_MS: "20000", PI_WEB_BALANCER_GRACE_MS: "1500" },
    });
    const sessions = [hosts[0].session, await hosts[1].create()];
    model.respond = () => ({ deltas: ["whole ", "reply"], hold: sleep(100) });
    let ready = [...hosts];
    let [isOver, turn] = [false, 0];
    const repeat = async (step) => {
      for (let count = 0; !isOver; count++) await step(count).then(() => sleep(30));
    };
    const isReady = (host) =>
      host.get("/api/health").then(
        ({ status }) => status === 200,
        () => false,
      );
    const answers = [];
    const call = async (session, path, body) => {
      const answer = await ready[turn++ % ready.length]
        .sessionOf(session)
        .post(path, body)
        .catch((error) => ({ text: error.message }));
      answers.push({ session, path, sent: body, ...answer });
    };
    const load = Promise.all([
      repeat(async () => {
        const all = cluster.others();
        const results = await Promise.all(all.map(isReady));
        ready = all.filter((_, at) => results[at]);
      }),
      ...sessions.flatMap((session) => [
        repeat((count) => call(session, "/ask", { message: `message ${count}` })),
        repeat(() => call(session, "/agent-routes/slow", {})),
        repeat((count) => call(session, "/state", { key: `key ${count}`, value: count })),
      ]),
    ]);
    for (const host of [...hosts]) {
      expect((await host.stop()).exitCode).toBe(0);
      await cluster.add();
    }
    isOver = true;
    await load;

    expect(answers.filter(({ status }) => status !== 200).map(({ path, text }) => `${path} ${text}`)).toEqual([]);
    for (const session of sessions) {
      const sent = (wanted) =>
        answers.filter((one) => one.session === session && one.path === wanted).map(({ sent }) => sent);
      const moved = cluster.others()[0].sessionOf(session);
      const { messages } = ok(await moved.get("/messages?limit=500"));
      expect(messages).toHaveLength(sent("/ask").length * 2);
      expect(Object.keys(await moved.state()).sort()).toEqual(
        sent("/state")
          .map(({ key }) => key)
          .sort(),
      );
    }
  });
});
