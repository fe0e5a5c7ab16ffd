import { join } from "node:path";
import { addRoute, publish, untilDelivery, untilTrigger } from "../test/support/events.ts";
import { ok, TOKEN } from "../test/support/host.ts";
import { requestsPerSecond } from "./load.mjs";
import { example, medians, serve, settle, timed } from "./tools.mjs";

/** Short, so that a session stays within its limit of waiting deliveries however fast the machine is. */
const SAMPLE = { ms: 500, most: 9000 };
/** So many that V8 has done compiling for most. */
const ROUNDS = 15;
const headers = `Authorization: Bearer ${TOKEN}\r\n`;
const eventOf = (type) => ({
  type,
  payload: { customer: "c7", id: 1234, items: ["tea", "milk"], note: "Leave it at the door" },
});
const publishRate = (host, type) =>
  requestsPerSecond(`${host.url}/api/events`, { ...SAMPLE, headers, body: JSON.stringify(eventOf(type)) });

async function inParallel(count, action) {
  let next = 0;
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      while (next < count) await action(next++);
    }),
  );
}

/** Each sample has a stopped session of its own, so that the rate is that of storing and not of the model. */
async function againstBareInserts(machine, { routed }) {
  const host = await serve(machine, example("minimal"));
  const bare = machine.run([
    process.execPath,
    "-e",
    `const db = new (require("node:sqlite").DatabaseSync)(${JSON.stringify(join(machine.root, "bare.db"))});
    db.exec("pragma journal_mode = wal; pragma synchronous = normal; create table events (id integer primary key, json text)");
    const insert = db.prepare("insert into events (json) values (?)");
    const server = require("node:http").createServer((request, response) => {
      const parts = [];
      request.on("data", (part) => parts.push(part)).on("end", () => response.end(String(insert.run(Buffer.concat(parts).toString()).lastInsertRowid)));
    }).listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port + "/"));`,
  ]);
  const [bareUrl] = await bare.printed(/http:.*\//);
  for (let round = 0; routed && round <= ROUNDS; round++) {
    const session = await host.create();
    await session.stop();
    await addRoute(host, `shop:order${round}`, session);
  }
  await settle();
  const [baseline, value] = await medians(
    ROUNDS,
    () => requestsPerSecond(bareUrl, { ...SAMPLE, body: JSON.stringify(eventOf("shop:order")) }),
    (round) => publishRate(host, `shop:order${round}`),
  );
  return { value, unit: "/s", baseline, against: "bare server, one insert", atLeast: 0.5 };
}

/** Two hosts, of which `fill` gives one the small amount and the other the large. */
async function growth(machine, [small, large], fill, cost, against) {
  const hosts = [];
  for (const size of [small, large]) {
    const host = await serve(machine, example("minimal"), ["--data-dir", join(machine.root, `data-${size}`)]);
    await fill(host, size);
    hosts.push(host);
  }
  await settle();
  const [baseline, value] = await medians(201, ...hosts.map((host) => () => timed(() => cost(host))));
  return { value, unit: "ms", baseline, against, atMost: 1.25 };
}

/** All of one type, each for another customer. */
async function fillRoutes(host, count) {
  await inParallel(count, (at) =>
    addRoute(host, "shop:order", {}, { filters: [{ field: "customer", value: `other${at}` }] }),
  );
  await inParallel(200, () => publish(host, "shop:other"));
}

const fillEvents = (host, count) => inParallel(count, (at) => host.post("/api/events", eventOf(`shop:kind${at % 7}`)));
const publishAndRead = async (host) => {
  ok(await host.post("/api/events", eventOf("shop:order")));
  ok(await host.get("/api/events?type=shop:order"));
  ok(await host.get("/api/events"));
};

export const eventMeasures = {
  "Events published, 32 connections": (machine) => againstBareInserts(machine, { routed: false }),
  "Events published with a delivery each, 32 connections": (machine) => againstBareInserts(machine, { routed: true }),

  "Event published to model request": async (machine) => {
    const { model } = machine;
    const host = await serve(machine, example("minimal"));
    await addRoute(host, "shop:order", host.session);
    const stream = await host.session.stream();
    await settle();
    const sampler = (send) => async () => {
      const asked = Promise.withResolvers();
      model.respond = () => asked.resolve(performance.now());
      const start = performance.now();
      await send();
      await stream.turn();
      await host.session.detail();
      return (await asked.promise) - start;
    };
    const [baseline, value] = await medians(
      31,
      sampler(() => host.session.send("Pack it")),
      sampler(() => publish(host, "shop:order")),
    );
    stream.close();
    return { value, unit: "ms", baseline, against: "a direct prompt", atMost: 2 };
  },

  "Event published and the feed read, with 10,000 routes": (machine) =>
    growth(machine, [100, 10_000], fillRoutes, publishAndRead, "100 routes"),
  "Event published and the feed read, with 50,000 events": (machine) =>
    growth(machine, [5000, 50_000], fillEvents, publishAndRead, "5,000 events"),

  "Event of a timer, worst lateness of 20": async (machine) => {
    const host = await serve(machine, example("minimal"));
    const late = [];
    for (let at = 0; at < 20; at++)
      await addRoute(host, "time:timer_fired", host.session, { params: { duration: `${1 + at / 10}s` } });
    for (let at = 0; at < 20; at++) {
      const trigger = await untilTrigger(host.session, "time:timer_fired", at);
      late.push(Date.parse((await untilDelivery(host, trigger)).deliveredAt) - Date.parse(trigger.payload.scheduledAt));
    }
    return { value: Math.max(...late), unit: "ms", atMost: 1000 };
  },
};
