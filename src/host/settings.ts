import type { LogLevel } from "../protocol/agent.ts";
import type { Params } from "../protocol/frames.ts";
import type { Source } from "./source/source.ts";

export interface HostSettings {
  /** The command's own source, which is every session's unless it names another. */
  source: Source;
  /** Where it lies on disk. */
  sourcePath: string;
  /** Whether the user vouched for that source, by naming a local folder or with `--trust`. */
  sourceTrusted: boolean;
  /** Where the command was run. */
  launchDir: string;
  /** The working folder of sessions that name none. Without it each works in its agent's folder. */
  cwd?: string;
  agentDir?: string;
  dataDir: string;
  clonesDir: string;
  trustedRoots: string[];
  /** The host's real environment, without its secrets. */
  env: Record<string, string>;
  defaultModel?: string;
  stub: Params<"load">["stub"];
  /** Values for the flags that extensions register. */
  flags: Record<string, string>;
  attachments: { secret?: string; linkLifetimeMs: number; catalogTimeoutMs: number };
  watch: boolean;
  watchDirs: string[];
  maxIdle: number;
  maxRunners: number;
  readyTimeoutMs: number;
  routeTimeoutMs: number;
  log: { enabled: boolean; level: LogLevel; namespaces: string[] };
}
