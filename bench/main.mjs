// npm run bench [-- words]: measures through the command and HTTP, each figure beside its baseline from the same run.
import { availableParallelism, cpus } from "node:os";
import { Machine } from "../test/support/machine.ts";
import { bridgeMeasures } from "./bridges.mjs";
import { clientMeasures } from "./clients.mjs";
import { clusterMeasures } from "./cluster.mjs";
import { eventMeasures } from "./events.mjs";
import { isolationMeasures } from "./isolation.mjs";
import { memoryMeasures } from "./memory.mjs";
import { routeMeasures } from "./routes.mjs";
import { scaleMeasures } from "./scale.mjs";
import { serviceMeasures } from "./services.mjs";
import { startUpMeasures } from "./start-up.mjs";
import { streamMeasures } from "./stream.mjs";
import { webMeasures } from "./web.mjs";

const words = process.argv.slice(3);
const measures = Object.entries({
  ...startUpMeasures,
  ...routeMeasures,
  ...streamMeasures,
  ...bridgeMeasures,
  ...eventMeasures,
  ...serviceMeasures,
  ...clientMeasures,
  ...scaleMeasures,
  ...isolationMeasures,
  ...clusterMeasures,
  ...webMeasures,
  ...memoryMeasures,
}).filter(([name]) => words.length === 0 || words.some((word) => name.toLowerCase().includes(word.toLowerCase())));

console.log(`Node ${process.versions.node}, ${availableParallelism()} × ${cpus()[0]?.model}\n`);
console.log("| Measure | pi-web | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|");
for (const [name, measure] of measures) {
  const machine = await Machine.create();
  try {
    console.log(row(name, await measure(machine)));
  } finally {
    await machine.close();
  }
}

/** A target bounds the ratio, or the value itself where there is no baseline. */
function row(name, { value, unit, baseline, against, atMost, atLeast }) {
  const amount = (number) => `${Number(number.toPrecision(3)).toLocaleString("en")} ${unit}`;
  const judged = baseline ? value / baseline : value;
  const bound = atMost ?? atLeast;
  const isMet = atMost === undefined ? judged >= atLeast : judged <= atMost;
  const cells = [
    name,
    amount(value),
    baseline ? `${amount(baseline)} (${against})` : "",
    baseline ? judged.toFixed(2) : "",
    bound === undefined ? "" : `${atMost === undefined ? "≥" : "≤"} ${baseline ? bound : amount(bound)}`,
    bound === undefined ? "" : isMet ? "yes" : "NO",
  ];
  return `| ${cells.join(" | ")} |`;
}
