import { setTimeout as sleep } from "node:timers/promises";
import { agentWith } from "../test/support/files.ts";
import { privateMemoryMb, serve, startPi } from "./tools.mjs";

export const memoryMeasures = {
  // A new file each time, so that the runner has had to load the compiler.
  "Idle runner, private memory after 20 s": async (machine) => {
    const { session } = await serve(machine, machine.write(agentWith({ ping: "(): boolean => true" })));
    await session.route("ping");
    const pi = await startPi(machine);
    await sleep(20_000);
    const { pid } = await session.detail();
    return {
      value: privateMemoryMb(pid),
      unit: "MB",
      baseline: privateMemoryMb(pi.child.pid),
      against: "pi",
      atMost: 0.8,
    };
  },
};
