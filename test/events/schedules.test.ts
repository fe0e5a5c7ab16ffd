import { expect, test } from "vitest";
import {
  addRoute,
  needsYou,
  newMachine,
  ok,
  refusal,
  serve,
  triggersOf,
  until,
  untilDelivery,
  untilStatus,
  untilTrigger,
  withDatabase,
} from "../support/index.ts";

const AGENT = 'export default { noTools: "all" };';
const routesOf = async (host) => (await host.get("/api/routes")).body.routes;
const eventsOf = async (host) => (await host.get("/api/events")).body.events;

/** Stands in for the passing of time while the host is down. */
function setNextRun(machine, { routeId }, time) {
  const sql = "update event_routes set next_at = ?, json = json_set(json, '$.nextRunAt', ?) where id = ?";
  withDatabase(machine, (database) => database.prepare(sql).run(time, new Date(time).toISOString(), routeId));
}

test("one-shot schedules wake their sleeping or stopped session, no sooner than their time, and then go", async () => {
  const { host } = await serve(AGENT, { args: ["--max-idle", "0"] });
  const [asleep, stopped] = [await host.create(), await host.create()];
  await stopped.stop();
  await untilStatus(asleep, "asleep");
  const timer = await addRoute(host, "time:timer_fired", asleep, {
    params: { duration: "0.5s", message: "Check the oven", label: "Oven" },
  });
  const at = new Date(Date.now() + 1500).toISOString();
  await addRoute(host, "time:at", stopped, { params: { at } });
  const fired = await untilTrigger(asleep, "time:timer_fired");
  expect(fired).toMatchObject({
    summary: "Oven",
    prompt: "Check the oven",
    payload: { duration: "0.5s", durationMs: 500, scheduledAt: timer.nextRunAt },
  });
  expect(fired.payload.firedAt >= timer.nextRunAt).toBe(true);
  expect((await untilTrigger(stopped, "time:at")).payload.at).toBe(at);
  await expect.poll(() => routesOf(host)).toEqual([]);
});

test("after downtime a cron catches up once, a timer fires late, and a missed time is shown instead of run", async () => {
  const machine = await newMachine();
  let host = await machine.serve(AGENT);
  const { session } = host;
  const cron = await addRoute(host, "time:cron", session, { params: { cron: "0 0 1 1 *" } });
  const timer = await addRoute(host, "time:timer_fired", session, { params: { duration: "1h" } });
  const at = await addRoute(host, "time:at", session, { params: { at: "+1h" } });
  await host.stop("SIGKILL");
  host = await machine.serve();
  expect(await routesOf(host)).toEqual([cron, timer, at]);
  await host.stop("SIGKILL");

  const threeTicksAgo = Date.UTC(new Date().getUTCFullYear() - 2, 0, 1);
  setNextRun(machine, cron, threeTicksAgo);
  for (const route of [timer, at]) setNextRun(machine, route, Date.now() - 1000);
  host = await machine.serve();
  const tick = await untilTrigger(host.session, "time:cron");
  expect(tick.payload).toMatchObject({
    cron: "0 0 1 1 *",
    iteration: 1,
    scheduledAt: new Date(threeTicksAgo).toISOString(),
  });
  await untilDelivery(host, await untilTrigger(host.session, "time:timer_fired"));
  expect(await routesOf(host)).toEqual([cron]);
  expect(await needsYou(host)).toMatchObject([
    { kind: "failed", event: { type: "time:at" }, delivery: { error: expect.stringContaining("It was due at") } },
  ]);

  await host.stop("SIGKILL");
  host = await machine.serve();
  await untilDelivery(host, ok(await host.post(`/api/routes/${cron.routeId}/run`)).deliveries[0]);
  expect((await triggersOf(host.session)).map(({ type, payload }) => [type, payload.manual])).toEqual([
    ["time:cron", undefined],
    ["time:timer_fired", undefined],
    ["time:cron", true],
  ]);
  expect((await host.get(`/api/routes/${cron.routeId}/deliveries`)).body.deliveries).toHaveLength(2);
});

test("an instant that was published just before a crash is not published again", async () => {
  const machine = await newMachine();
  let host = await machine.serve(AGENT);
  const cron = await addRoute(host, "time:cron", host.session, { params: { cron: "0 0 1 1 *" } });
  for (const _ of [1, 2]) {
    await host.stop("SIGKILL");
    setNextRun(machine, cron, Date.UTC(new Date().getUTCFullYear(), 0, 1));
    host = await machine.serve();
    await expect.poll(() => routesOf(host)).toEqual([cron]);
  }
  expect(await eventsOf(host)).toHaveLength(1);
});

test("a schedule keeps its time through an edit, takes no stranger's event, and outlives its session", async () => {
  const { host } = await serve(AGENT);
  const session = await host.create({ model: "scripted/two" });
  const timer = await addRoute(host, "time:timer_fired", session, { params: { duration: "1h" } });
  const edit = async ({ routeId }, body) => ok(await host.request("PUT", `/api/routes/${routeId}`, { body })).route;
  expect((await edit(timer, { params: { duration: "1h", label: "Later" } })).nextRunAt).toBe(timer.nextRunAt);
  expect((await edit(timer, { params: { duration: "2h" } })).nextRunAt > timer.nextRunAt).toBe(true);
  const cron = await addRoute(host, "time:cron", session, {
    params: { cron: "0 0 1 1 *", message: "Go" },
    promptTemplate: "",
  });
  expect((await host.post("/api/events", { type: "time:cron" })).body.deliveries).toEqual([]);

  ok(await host.post("/api/sessions/delete", { sessionId: session.id }));
  const { deliveries } = ok(await host.post(`/api/routes/${cron.routeId}/run`));
  const { sessionId } = await untilDelivery(host, deliveries[0]);
  expect(await routesOf(host)).toEqual([{ ...cron, target: { kind: "session", sessionId } }]);
  expect((await host.sessionOf({ id: sessionId }).detail()).model.modelId).toBe("two");
  expect((await triggersOf(host.sessionOf({ id: sessionId })))[0].prompt).toBe("Go");
  await edit(cron, { disabled: true });
  expect(refusal(await host.post(`/api/routes/${cron.routeId}/run`))).toBe("400 INVALID_REQUEST");
});

const declaring = (...subscriptions) =>
  `export default { noTools: "all",\nsubscriptions: [\n${subscriptions.map((one) => JSON.stringify(one)).join(",\n")}\n] };`;
const MORNING = {
  name: "morning",
  on: "time:cron",
  cron: "0 9 1 1 *",
  timezone: "Asia/Tokyo",
  prompt: "Say good morning",
};

test("declared subscriptions belong to the agent, and follow its code even while it sleeps", async () => {
  const { machine, host, session } = await serve(declaring(MORNING, { name: "hook", on: "webhook", spawn: true }), {
    args: ["--watch", "--max-idle", "0"],
  });
  await host.printed(
    /Schedule +morning, next at \d{4}-01-01T00:00:00.000Z\n +Webhook +http:\/\/127.0.0.1:\d+\/api\/webhooks\/hook\/fire/,
  );
  await host.create();
  const routes = await routesOf(host);
  expect(routes).toMatchObject([
    { name: "morning", origin: "config" },
    { name: "hook", eventType: "webhook:hook", target: { kind: "spawn" } },
  ]);
  expect(refusal(await host.request("PUT", `/api/routes/${routes[0].routeId}`, { body: { disabled: true } }))).toBe(
    "403 FORBIDDEN",
  );
  expect(refusal(await host.request("DELETE", "/api/webhooks/hook"))).toBe("403 FORBIDDEN");
  await session.stop();
  await untilDelivery(host, ok(await host.post(`/api/routes/${routes[0].routeId}/run`)).deliveries[0]);
  expect((await triggersOf(session))[0].prompt).toBe("Say good morning");

  await untilStatus(session, "asleep");
  machine.write(declaring(MORNING, { ...MORNING, name: "evening", cron: "0 25 * * *" }));
  await host.printed(/subscriptions\.1\.cron: .*index\.ts:4/);
  expect(await routesOf(host)).toEqual(routes);
  machine.write(declaring({ ...MORNING, prompt: "Say hello" }));
  await until(async () => (await routesOf(host)).length === 1);
  expect(await routesOf(host)).toEqual([{ ...routes[0], promptTemplate: "Say hello" }]);
  expect((await host.get("/api/webhooks")).body.webhooks).toEqual([]);
});

test("a schedule that was removed from the code while the host was down does not catch up", async () => {
  const machine = await newMachine();
  const first = await machine.serve(declaring(MORNING));
  const route = await until(async () => (await routesOf(first))[0]);
  await first.stop();
  setNextRun(machine, route, Date.now() - 1000);
  const host = await machine.serve(AGENT);
  await expect.poll(() => routesOf(host)).toEqual([]);
  expect(await eventsOf(host)).toEqual([]);
});
