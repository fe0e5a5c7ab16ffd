import { setTimeout as sleep } from "node:timers/promises";
import { agentWith } from "../test/support/files.ts";
import { TOKEN } from "../test/support/host.ts";
import { serve, settle, timed } from "./tools.mjs";

const AGENT = agentWith(
  { ping: "() => true", rows: "() => rows" },
  {
    top: 'const rows = Array.from({ length: 200_000 }, (_, id) => ({ id, name: "row " + id, tags: ["a", "b"] }));',
    fields: 'noTools: "all"',
  },
);

/** The load comes from curl, and the probe from a process of its own, so that neither waits for this one. */
async function routeLatencyDuring(machine, request) {
  const host = await serve(machine, machine.write(AGENT));
  const busy = await host.create();
  await settle();
  let isOver = false;
  const load = (async () => {
    while (!isOver) {
      const { exitCode } = await machine.run([
        "curl",
        "-sf",
        "-o",
        "/dev/null",
        "-H",
        `Authorization: Bearer ${TOKEN}`,
        ...request(host.url + busy.path),
      ]).exited;
      if (exitCode !== 0) throw new Error(`curl exited with ${exitCode}`);
    }
  })();
  await sleep(500);
  const probe = `const times = [];
    const ping = () => new Promise((done) => require("node:http").get("${host.url}/agent-routes/ping", (answer) => answer.resume().on("end", done)));
    const timed = ${timed};
    (async () => {
      for (let at = 0; at < 1050; at++) times.push(await timed(ping)), await new Promise((done) => setTimeout(done, 3));
      console.log(times.slice(50).sort((a, b) => a - b)[990]);
    })();`;
  const { stdout } = await machine.run([process.execPath, "-e", probe]).exited;
  isOver = true;
  await load;
  return { value: Number(stdout), unit: "ms", atMost: 25 };
}

export const isolationMeasures = {
  "Isolation: p99 of a route while another session streams flat out": (machine) => {
    const deltas = Array.from({ length: 20_000 }, (_, at) => `word${at} `);
    machine.model.respond = () => ({ deltas });
    return routeLatencyDuring(machine, (session) => [`${session}/ask`, "-d", '{"message":"go","stream":true}']);
  },
  "Isolation: p99 of a route while another session returns 10 MB replies": (machine) =>
    routeLatencyDuring(machine, (session) => [`${session}/agent-routes/rows`]),
};
