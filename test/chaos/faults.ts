import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { descendants, signalIfAlive } from "../support/processes.ts";

async function pause(pid, ms) {
  signalIfAlive(pid, "SIGSTOP");
  await sleep(ms);
  signalIfAlive(pid, "SIGCONT");
}

/** With a limit of no bytes, each write to a file fails as on a full disk, and it needs no privileges. */
function limitFiles(pids, bytes) {
  for (const pid of pids) {
    try {
      execFileSync("prlimit", ["--pid", String(pid), `--fsize=${bytes}:unlimited`], { stdio: "ignore" });
    } catch (error) {
      if (error.code === "ENOENT") throw error;
    }
  }
}

const childOf = (world, kind) =>
  world.pick(world.hosts.flatMap(({ child }) => descendants(child.pid).filter(({ command }) => command.includes(kind))))
    ?.pid;
const playing = (step) => (world) => world.machine.model.script.push(step(world), step(world));

const broken = Promise.reject(new Error("cut off"));
broken.catch(() => {});

/** Each has ended, or been undone, by the time it settles. */
export const FAULTS = {
  "kill a runner": (world) => signalIfAlive(childOf(world, "--spare"), "SIGKILL"),
  "pause a runner": (world) => pause(childOf(world, "--spare"), world.below(400)),
  "kill a service": (world) => signalIfAlive(childOf(world, "--service"), "SIGKILL"),
  "pause a service": (world) => pause(childOf(world, "--service"), world.below(400)),
  "pause a host": (world) => pause(world.pick(world.hosts).child.pid, world.below(400)),
  "kill a host": (world) => world.restart(world.below(world.hosts.length)),
  "stall the model": playing((world) => ({ deltas: ["slow", "ly"], hold: sleep(world.below(600)) })),
  "cut the model off": playing(() => ({ deltas: ["half", "never"], hold: broken })),
  "answer 429": playing(() => ({ status: 429 })),
  "answer 500": playing(() => ({ status: 500 })),
  "save the agent": (world) => world.save(),
  async "stall a reader"(world) {
    const stream = await world
      .pick(world.hosts)
      .sessionOf(world.pick(world.subjects))
      .stream()
      .catch(() => undefined);
    stream?.response.pause();
    world.machine.model.script.push({ deltas: Array(20).fill("filler ".repeat(1000)) });
    await sleep(world.below(400));
    stream?.close();
  },
  async "fill the disk"(world) {
    const { pid } = world.pick(world.hosts).child;
    const family = () => [pid, ...descendants(pid).map((one) => one.pid)];
    limitFiles(family(), 0);
    await sleep(world.below(300));
    limitFiles([pid], "unlimited");
    limitFiles(family(), "unlimited");
  },
};

/** With several hosts, there are these too. */
export const CLUSTER_FAULTS = {
  ...FAULTS,
  "stop a host": (world) => world.restart(world.below(world.hosts.length), "SIGTERM"),
  "pause a host past its lease"(world) {
    world.expectCuts();
    return pause(world.pick(world.hosts).child.pid, 7500);
  },
  "crash the database": (world) => world.crashDatabase(),
};
