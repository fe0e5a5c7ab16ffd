import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import {
  addRoute,
  agentWith,
  Cluster,
  callPanel,
  needsYou,
  newMachine,
  ok,
  postgresForAll,
  publish,
  refusal,
  replyOf,
  SKIP_POSTGRES,
  serviceFiles,
  serviceWith,
  TOKEN,
  tool,
  triggersOf,
  until,
  untilDelivery,
  untilService,
  untilTrigger,
} from "../support/index.ts";

const AGENT = agentWith(
  {
    put: "({ body }) => state.set(body.key, body.value)",
    host: "() => process.ppid",
    headers: "({ headers }) => headers",
  },
  {
    fields: `noTools: "builtin", customTools: [${tool("confirm", 'return String(await ctx.ui.confirm("Sure?", ""))')}]`,
  },
);
const SERVICE = serviceFiles(
  "where",
  serviceWith("where", "options.announcePanel(Bun.serve({ fetch: () => Response.json(process.ppid) }).port);"),
  { panel: {} },
);

describe.skipIf(SKIP_POSTGRES)("three hosts that start together", () => {
  const it = postgresForAll();

  test("each answers for every session, streams included", async () => {
    const { cluster, hosts } = await it.serve(AGENT);
    expect(new Set(hosts.map(({ session }) => session.id)).size).toBe(1);
    const { id } = await hosts[0].create();
    const owner = await cluster.ownerOf({ id });
    const [near, far] = cluster.others(owner).map((host) => host.sessionOf({ id }));
    expect([await near.route("host"), await far.route("host")]).toEqual([owner.child.pid, owner.child.pid]);
    expect(Object.keys(await near.route("headers")).join()).not.toMatch(/peer|authorization/);
    expect(refusal(await near.get("/agent-routes/host", { token: false }))).toBe("401 UNAUTHORIZED");
    expect(refusal(await near.get("", { token: false }))).toBe("401 UNAUTHORIZED");
    expect((await near.get("", { token: false, headers: { "x-pi-web-peer": "guess" } })).status).toBeGreaterThan(400);
    expect(refusal(await near.host.get("/api/sessions/none"))).toBe("404 SESSION_NOT_FOUND");

    const stream = await far.stream();
    const socket = new WebSocket(`${near.host.url.replace("http", "ws")}${near.path}/stream`, {
      headers: { authorization: `Bearer ${TOKEN}` },
    });
    let heard = "";
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      heard += Buffer.from(data);
    };
    await once(socket, "open");
    await near.send("call confirm");
    const dialog = await stream.request("confirm");
    await expect.poll(() => needsYou(far.host), { timeout: 20_000 }).toMatchObject([{ sessionId: id }]);
    await far.answer(dialog, { confirmed: true });
    expect(replyOf(await stream.turn())).toBe("tool said: true");
    await until(() => heard.includes("tool said: true"));
    socket.close();

    const bytes = randomBytes(3_000_000);
    ok(await near.upload("noise.bin", bytes));
    const [{ displayUrl }] = ok(await far.get("/attachments")).attachments;
    for (const host of hosts) {
      expect((await host.get(displayUrl, { token: false })).bytes.equals(bytes)).toBe(true);
      expect(ok(await host.post("/api/sessions/default/ask", { message: host.url })).text).toBe(`echo: ${host.url}`);
      expect(ok(await host.get("/api/sessions")).sessions.map(({ status }) => status)).toEqual(["live", "live"]);
    }

    const { token } = ok(await near.host.post("/api/tokens", { name: "script" }));
    const status = async () => (await far.get("", { headers: { authorization: `Bearer ${token}` } })).status;
    await expect.poll(status, { timeout: 20_000 }).toBe(200);
    ok(await near.host.request("DELETE", "/api/tokens/script"));
    await expect.poll(status, { timeout: 20_000 }).toBe(401);
    ok(await far.host.post("/api/sessions/delete", { sessionId: id }));
    for (const host of hosts) expect(refusal(await host.sessionOf({ id }).get())).toBe("404 SESSION_NOT_FOUND");
  });

  test("new sessions go where there is room", async () => {
    const { cluster, hosts } = await it.serve(AGENT, { args: ["--max-runners", "3"] });
    const owners = new Set();
    for (let count = 0; count < 6; count++) owners.add(await cluster.ownerOf(await hosts[0].create()));
    expect(owners.size).toBe(3);
  });

  test("the limit on waiting deliveries is for all of them together", async () => {
    const { hosts, model } = await it.serve(AGENT);
    model.respond = () => ({ deltas: ["working"], hold: new Promise(() => {}) });
    await addRoute(hosts[0], "job:new", { concurrency: 1 });
    const statuses = [];
    const flood = async (host) => {
      for (let count = 0; count < 35; count++)
        statuses.push((await host.post("/api/events", { type: "job:new" })).status);
    };
    await Promise.all(Array.from({ length: 30 }, (_, at) => flood(hosts[at % 3])));
    expect([200, 429].map((status) => statuses.filter((one) => one === status).length)).toEqual([1000, 50]);
  });

  test("a completion's own session is erased when it ends, or when its host is lost", async () => {
    const { cluster, hosts, model } = await it.serve(AGENT);
    const complete = (host) => host.post("/v1/chat/completions", { messages: [{ role: "user", content: "Hi" }] });
    const temporary = () => cluster.query("select id from sessions where temporary = 1");
    expect(ok(await complete(hosts[1])).choices[0].message.content).toBe("echo: Hi");
    await expect.poll(temporary, { timeout: 20_000 }).toEqual([]);

    model.respond = () => ({ deltas: ["Never"], hold: new Promise(() => {}) });
    complete(hosts[1]).catch(() => {});
    await until(() => model.requests.length === 2);
    await (await cluster.ownerOf((await temporary())[0])).stop("SIGKILL");
    await expect.poll(temporary, { timeout: 40_000 }).toEqual([]);
    expect(model.requests).toHaveLength(2);
  });

  test("schedules, webhooks and services happen once, and go on when their host is lost", async () => {
    const { cluster, hosts } = await it.serve({ "index.ts": AGENT, ...SERVICE });
    const leader = await cluster.leader();
    const [one, other] = cluster.others(leader);
    const session = await one.create();
    const panelHost = async (host) => (await callPanel(host.sessionOf(session), "where", "/")).body;
    await untilService(other, "where", ({ status }) => status === "running");
    for (const host of hosts) await expect.poll(() => panelHost(host), { timeout: 20_000 }).toBe(leader.child.pid);

    const webhook = ok(await one.post("/api/webhooks", { name: "push", source: "github", prompt: "Look" })).webhook;
    const headers = {
      "x-github-event": "push",
      "x-github-delivery": "same",
      "x-hub-signature-256": `sha256=${createHmac("sha256", webhook.secret).update("{}").digest("hex")}`,
    };
    const calls = await Promise.all(hosts.map((host) => host.post(webhook.path, "{}", { token: false, headers })));
    expect(new Set(calls.map((call) => ok(call).eventId)).size).toBe(1);

    await addRoute(other, "job:new", session);
    const published = await Promise.all(hosts.map((host, at) => publish(host, "job:new", { at })));
    for (const { deliveries } of published) await untilDelivery(other, deliveries[0]);
    await addRoute(one, "time:timer_fired", session, { params: { duration: "1s" } });
    await untilDelivery(one, await untilTrigger(session, "time:timer_fired"));
    await addRoute(other, "time:timer_fired", session, { params: { duration: "3s" } });
    await leader.stop("SIGKILL");
    await untilDelivery(one, await untilTrigger(session, "time:timer_fired", 1));
    const next = await cluster.leader();
    for (const host of [one, other])
      await expect.poll(() => panelHost(host).catch(String), { timeout: 20_000 }).toBe(next.child.pid);
    expect((await triggersOf(session)).map(({ type }) => type)).toEqual([
      ...Array(3).fill("job:new"),
      ...Array(2).fill("time:timer_fired"),
    ]);
  });

  test("a data folder is copied whole, and only into an empty database", async () => {
    const machine = await newMachine();
    const alone = await machine.serve(AGENT);
    const session = await alone.create();
    await session.ask("before");
    await session.route("put", { key: "kept", value: [1] });
    ok(await session.upload("note.txt", "a note"));
    await addRoute(alone, "job:new", session);
    await untilDelivery(alone, (await publish(alone, "job:new")).deliveries[0]);
    const { token } = ok(await alone.post("/api/tokens", { name: "script" }));
    const [{ displayUrl }] = ok(await session.get("/attachments")).attachments;
    const [messages, state] = [await session.messages(), await session.state()];

    const database = await it.postgres.create();
    const copy = () => machine.piWeb(["copy-to", database, machine.agentDir]).exited;
    expect(await copy()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(String(alone.child.pid)) });
    await alone.stop("SIGKILL");
    expect((await copy()).output).toContain("Copied 2 sessions, 1 attachments and 1 events");
    expect(await copy()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("in use already") });

    const [host] = await new Cluster(machine, database).add();
    const moved = host.sessionOf(session);
    expect(host.session.id).toBe(alone.session.id);
    expect([await moved.messages(), await moved.state()]).toEqual([messages, state]);
    expect((await host.get(displayUrl, { token: false })).text).toBe("a note");
    ok(await moved.get("", { headers: { authorization: `Bearer ${token}` } }));
    await untilDelivery(host, (await publish(host, "job:new")).deliveries[0]);
    expect(JSON.stringify(machine.model.requests.at(-1).messages)).toContain("echo: before");
  });
});
