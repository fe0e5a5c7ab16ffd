import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { addRoute, newMachine, signalIfAlive, triggersOf, until } from "../support/index.ts";

const EVENTS = 1000;
const SESSIONS = 10;

test("each acknowledged event is in each matching transcript once and in order, whatever is killed", {
  timeout: 300_000,
}, async () => {
  const machine = await newMachine();
  machine.model.respond = () => "ok";
  const options = { env: { PI_WEB_DELIVERY_RETRY_MS: Array(20).fill(10).join() } };
  let host = await machine.serve('export default { noTools: "all" };', options);
  const sessions = [];
  for (let at = 0; at < SESSIONS; at++) {
    sessions.push(await host.create());
    await addRoute(host, "load:item", sessions[at], {
      deliverAs: at % 3 ? "followUp" : "steer",
      filters: [{ field: "to", value: at }],
    });
  }
  const someSession = fc.nat(SESSIONS - 1);
  const events = await fc.sample(fc.uniqueArray(someSession, { minLength: 1, maxLength: 2 }), {
    seed: 5,
    numRuns: EVENTS,
  });
  const fault = fc.record({ delay: fc.nat(30), victim: someSession });
  const faults = await fc.sample(fc.noBias(fault), { seed: 11, numRuns: 24 });

  const inflict = async ({ delay, victim }, isHost) => {
    await sleep(delay);
    if (isHost) {
      await host.stop("SIGKILL");
      host = await machine.launch(options).listening();
    } else {
      const { pid } = await until(async () => {
        const detail = await host.sessionOf(sessions[victim]).detail();
        return detail.pid && detail;
      }, 60_000);
      signalIfAlive(pid, "SIGKILL");
    }
  };
  let inflicting;
  for (const [n, to] of events.entries()) {
    if (n % 40 === 39 && faults.length > 0) {
      await inflicting;
      inflicting = inflict(faults.pop(), faults.length % 5 === 0);
    }
    // A publisher that gets no answer sends the same fireId again.
    const post = () =>
      host.post("/api/events", { type: "load:item", payload: { n, to }, fireId: `item-${n}` }).catch(() => ({}));
    await until(async () => (await post()).status === 200, 60_000);
  }
  await inflicting;

  for (const [at, stored] of sessions.entries()) {
    const session = host.sessionOf(stored);
    const expected = events.flatMap((to, n) => (to.includes(at) ? n : []));
    const outcomes = async () => (await session.get("/deliveries")).body.deliveries.map(({ outcome }) => outcome);
    await expect.poll(outcomes, { timeout: 120_000, interval: 300 }).toEqual(expected.map(() => "completed"));
    expect((await triggersOf(session)).map(({ payload }) => payload.n)).toEqual(expected);
  }
});
