import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "./wait.ts";

export const HEAP_ON_SIGNAL = { NODE_OPTIONS: "--heapsnapshot-signal=SIGUSR2" };

/** How many objects of a class can still be reached in a host that was started with `HEAP_ON_SIGNAL`. */
export async function instancesIn({ cwd }, host, className) {
  host.child.kill("SIGUSR2");
  const file = await until(() => readdirSync(cwd).find((name) => name.endsWith(".heapsnapshot")));
  await host.get("/api/health"); // It answers once the file is whole.
  const { snapshot, nodes, strings } = JSON.parse(readFileSync(join(cwd, file), "utf8"));
  const { node_fields: fields, node_types: types } = snapshot.meta;
  let count = 0;
  for (let at = 0; at < nodes.length; at += fields.length)
    if (types[0][nodes[at]] === "object" && strings[nodes[at + 1]] === className) count++;
  return count;
}
