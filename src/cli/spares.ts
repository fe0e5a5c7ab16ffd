import { Spares } from "../host/process/spares.ts";
import { withoutSecrets } from "../host/source/env-files.ts";
import type { Installation, ServeFlags } from "./flags.ts";

/** Call before importing the host, which then loads while the first runner does. */
export function startSpares({ bootstrap }: Installation, flags: ServeFlags): Spares {
  const env = withoutSecrets(process.env as Record<string, string>);
  return new Spares({ bootstrap, env, count: flags.spares, memoryMb: flags.runnerMemory });
}
