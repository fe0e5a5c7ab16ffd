import { once } from "node:events";
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../test/support/files.ts";
import { Machine } from "../test/support/machine.ts";

const PI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

/** Until the machine is quiet: the host has then replaced the spares that the last sample took. */
export async function settle() {
  const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);
  for (let tries = 0, before = Number.NEGATIVE_INFINITY; tries < 20 && busyMs() - before > 80; tries++) {
    before = busyMs();
    await sleep(400);
  }
}

export async function timed(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** Takes `count` samples of each kind in turn, after one round to warm up, and returns the median of each kind. */
export async function medians(count, ...samplers) {
  const samples = samplers.map(() => []);
  for (let round = 0; round <= count; round++) {
    for (const [at, sample] of samplers.entries()) samples[at].push(await sample(round));
  }
  return samples.map((values) => values.slice(1).sort((a, b) => a - b)[Math.floor(count / 2)]);
}

/** Two processes of one program differ in rate by up to a tenth. So this measures anew thrice, and keeps the middle ratio. */
export const middleOfThree = (measure) => async () => {
  const results = [];
  while (results.length < 3) {
    const machine = await Machine.create();
    results.push(await measure(machine).finally(() => machine.close()));
  }
  return results.sort((a, b) => a.value / a.baseline - b.value / b.baseline)[1];
};

/** Stock `pi --mode rpc`, once it has answered a command. */
export async function startPi(machine) {
  const pi = machine.run([process.execPath, PI, "--mode", "rpc"]);
  pi.child.stdin.write('{"type":"get_state"}\n');
  await once(pi.child.stdout, "data");
  return pi;
}

export async function piColdStart(machine) {
  const start = performance.now();
  const pi = await startPi(machine);
  const elapsed = performance.now() - start;
  await pi.stop();
  return elapsed;
}

/** The host as users start it, with its default spares. */
export function serve(machine, source, args = []) {
  return machine.piWeb([source, "--port", "0", ...args]).ready();
}

export function example(name) {
  return join(ROOT, "examples", name);
}

/** Linux only. */
export function privateMemoryMb(pid) {
  return Number(/Private_Dirty: +(\d+)/.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]) / 1024;
}
