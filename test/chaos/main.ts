// npm run chaos [-- --faults 1000 --seed 7 --cluster | --soak 20]: see docs/reliability.md. Linux only.
import { readdirSync, readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { Machine } from "../support/machine.ts";
import { Postgres } from "../support/postgres.ts";
import { descendants } from "../support/processes.ts";
import { World } from "./world.ts";

const FAULTS_IN_A_ROUND = 4;

const text = (value) => ({ type: "string", default: value });
const { values } = parseArgs({
  args: process.argv.slice(3),
  options: { faults: text("200"), seed: text("1"), soak: text("0"), cluster: { type: "boolean" } },
});
const soakMs = Number(values.soak) * 60_000;
const postgres = values.cluster ? await Postgres.start() : undefined;

const machine = await Machine.create();
// A soak watches one host grow, so that one must live.
const world = new World(machine, { seed: values.seed, postgres, without: soakMs && "kill a host" });
const start = performance.now();
const problems = [];
const samples = [];
try {
  await world.start();
  for (
    let done = 0;
    problems.length === 0 && (soakMs ? performance.now() - start < soakMs : done < Number(values.faults));
    done += FAULTS_IN_A_ROUND
  ) {
    problems.push(...(await world.round(FAULTS_IN_A_ROUND)));
    if (soakMs) samples.push(measure(world.hosts[0].child.pid));
  }
  if (problems.length > 0) console.error(world.hosts.map(({ output }) => output.slice(-3000)).join("\n"));
  problems.push(...(await world.stop()));
} finally {
  await machine.close();
  await postgres?.close();
}

console.table(world.faults);
if (soakMs) problems.push(...judgeGrowth());
const total = Object.values(world.faults).reduce((sum, count) => sum + count, 0);
console.log(
  `Seed ${values.seed}: ${total} faults and ${world.acknowledged} acknowledged writes in ${Math.round((performance.now() - start) / 1000)} s.`,
);
console.log(problems.join("\n") || "Nothing was lost, doubled, unanswered, stuck or left running.");
process.exit(problems.length > 0 ? 1 : 0);

function measure(pid) {
  const megabytes = Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
  return { megabytes, descriptors: readdirSync(`/proc/${pid}/fd`).length, processes: descendants(pid).length };
}

/** The medians of each quarter. The first is for warming up. */
function judgeGrowth() {
  const size = Math.floor(samples.length / 4);
  const median = (quarter, key) =>
    Math.round(
      samples
        .slice(quarter * size, (quarter + 1) * size)
        .map((one) => one[key])
        .sort((a, b) => a - b)[size >> 1],
    );
  const rows = Object.fromEntries(
    Object.keys(samples[0]).map((key) => [key, [0, 1, 2, 3].map((quarter) => median(quarter, key))]),
  );
  console.table(rows);
  return Object.entries(rows).flatMap(([key, [, second, , last]]) =>
    last > second * 1.15 + 2 ? `The host's ${key} grew from ${second} to ${last}.` : [],
  );
}
