import { dirname, resolve } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../protocol/errors.ts";
import type { Params } from "../protocol/frames.ts";

const USAGE =
  "usage: node runner-bootstrap.mjs --agent <entry> [--cwd <dir>] [--agent-dir <dir>] [--session-id <id>] " +
  "[--model <provider/id>] [--trusted] [--stub]";

/** For a runner started without a host: the two commands that a host would send, from the command line. */
export function commandsFromArgs(args: string[]): { load: Params<"load">; open: Params<"open"> } {
  try {
    const text = { type: "string" } as const;
    const flag = { type: "boolean" } as const;
    const { values } = parseArgs({
      args,
      options: {
        agent: text,
        cwd: text,
        "agent-dir": text,
        "session-id": text,
        model: text,
        trusted: flag,
        stub: flag,
      },
    });
    if (!values.agent) throw new Error("--agent is required");
    const entry = resolve(values.agent);
    const trust = { decision: values.trusted, inherit: true, otherwise: false };
    return {
      load: {
        entry,
        dir: dirname(entry),
        cwd: resolve(values.cwd ?? "."),
        agentDir: values["agent-dir"] && resolve(values["agent-dir"]),
        env: { ...process.env } as Record<string, string>,
        trust: { dir: trust, cwd: trust },
        stub: values.stub ? "always" : "never",
        flags: {},
        state: [],
        trial: false,
      },
      open: { sessionId: values["session-id"], model: values.model, modelRequired: true },
    };
  } catch (error) {
    process.stderr.write(`${messageOf(error)}\n${USAGE}\n`);
    process.exit(2);
  }
}
