import { once } from "node:events";
import { createServer, get, request } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  agentWith,
  freePort,
  postgresForAll,
  refusal,
  running,
  SKIP_POSTGRES,
  TOKEN,
  until,
  untilHealthy,
} from "../support/index.ts";
import { Link } from "../support/link.ts";

const AGENT = agentWith(
  {
    put: "({ body }) => state.set(body.key, body.value)",
    pid: "() => process.pid",
    wait: '({ signal }) => { const note = () => state.set("left", signal.reason.message); signal.aborted ? note() : (signal.onabort = note); return new Promise(() => {}); }',
    slow: "() => new Promise((resolve) => setTimeout(resolve, 12_000, true))",
  },
  { fields: 'noTools: "all"' },
);

async function linkTo(port) {
  const link = await Link.to(port);
  onTestFinished(() => link.close());
  return link;
}

describe.skipIf(SKIP_POSTGRES)("a network that drops or delays", () => {
  const it = postgresForAll();

  test("a cut between the owner and the database moves the session, and what it held up is refused", async () => {
    const { cluster } = await it.serve(AGENT, { hosts: 0 });
    const link = await linkTo(it.postgres.port);
    const [owner] = await cluster.add(1, ["--database", cluster.database.replace(it.postgres.port, link.port)]);
    const [{ session }] = await cluster.add();
    await session.route("put", { key: "kept", value: 1 });
    const runner = await session.route("pid");
    expect(await cluster.ownerOf(session)).toBe(owner);

    link.cut();
    expect(refusal(await owner.session.post("/state", { key: "by", value: "cut off" }))).toBe("503 STORE_UNAVAILABLE");
    await session.route("put", { key: "by", value: "new owner" });
    expect(running([runner])).toEqual([]);
    expect(refusal(await owner.get("/api/health"))).toBe("503 STORE_UNAVAILABLE");

    link.mend();
    await untilHealthy(owner);
    expect(await owner.session.state()).toMatchObject({ kept: { value: 1 }, by: { value: "new owner" } });
  });

  test("a cut between two hosts ends what was passed on, where a slow answer is waited for", async () => {
    const { cluster } = await it.serve(AGENT, { hosts: 0 });
    const port = await freePort();
    const link = await linkTo(port);
    const [owner] = await cluster.add(1, ["--port", `${port}`, "--advertise", `http://127.0.0.1:${link.port}`]);
    const [{ session }] = await cluster.add();
    const stream = await session.stream();
    expect(await session.route("slow")).toBe(true);
    expect(stream.closed).toBe(false);

    link.cut();
    const response = await session.get("/agent-routes/pid");
    expect([refusal(response), response.body.error.message]).toEqual([
      "502 RUNNER_CRASHED",
      expect.stringContaining("cannot be reached"),
    ]);
    await until(() => stream.closed);
    const runner = await owner.session.route("pid");

    link.mend();
    expect(await session.route("pid")).toBe(runner);
  });

  test("a call is cancelled even if word of its caller's leaving overtakes it", async () => {
    const { cluster } = await it.serve(AGENT, { hosts: 0 });
    const port = await freePort();
    const told = Promise.withResolvers();
    const batches = [];
    const proxy = createServer(async (incoming, outgoing) => {
      const { method, url: path, headers } = incoming;
      if (method === "POST") {
        batches.push(path);
        await told.promise;
      }
      const passed = request({ host: "127.0.0.1", port, method, path, headers }, (answer) => {
        if (method === "DELETE") told.resolve();
        answer.on("error", () => {}).pipe(outgoing.writeHead(answer.statusCode, answer.headers));
      });
      incoming.pipe(passed.on("error", () => outgoing.destroy()));
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => proxy.close().closeAllConnections());
    const advertised = `http://127.0.0.1:${proxy.address().port}`;
    const [owner] = await cluster.add(1, ["--port", `${port}`, "--advertise", advertised]);
    const [other] = await cluster.add();

    const headers = { authorization: `Bearer ${TOKEN}` };
    const call = get(`${other.url}/agent-routes/wait`, { headers }).on("error", () => {});
    await until(() => batches.includes("/api/peer/route-calls"));
    call.destroy();
    expect((await until(async () => (await owner.session.state()).left)).value).toBe("The caller has gone.");
  });
});
