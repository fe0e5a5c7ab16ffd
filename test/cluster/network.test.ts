import { describe, expect, onTestFinished, test } from "vitest";
import {
  agentWith,
  freePort,
  postgresForAll,
  refusal,
  running,
  SKIP_POSTGRES,
  until,
  untilHealthy,
} from "../support/index.ts";
import { Link } from "../support/link.ts";

const AGENT = agentWith(
  {
    put: "({ body }) => state.set(body.key, body.value)",
    pid: "() => process.pid",
    slow: "() => new Promise((resolve) => setTimeout(resolve, 12_000, true))",
  },
  { fields: 'noTools: "all"' },
);

async function linkTo(port) {
  const link = await Link.to(port);
  onTestFinished(() => link.close());
  return link;
}

describe.skipIf(SKIP_POSTGRES)("a network that drops everything", () => {
  const it = postgresForAll();

  test("between the owner and the database moves the session, and what it held up is refused", async () => {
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

  test("between two hosts ends what was passed on, where a slow answer is waited for", async () => {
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
});
