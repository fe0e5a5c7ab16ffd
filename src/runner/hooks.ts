import { exec } from "node:child_process";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Logger } from "../kit/index.ts";
import { VARIABLE, type Variables, variablesOf } from "../protocol/variables.ts";
import type { UserConfig } from "./user-config.ts";

const TIMEOUT_MS = 60_000;
const PREFIX = "PIZZAPI_";

/** Runs the `SessionStart` commands of the configs at each start. Nothing waits for them. */
export function addCommandHooks(api: ExtensionAPI, configs: readonly UserConfig[], log: Logger): void {
  const hooks = configs.flatMap(({ hooks }) => Object(hooks).SessionStart ?? []);
  if (hooks.length === 0) return;
  api.on("session_start", ({ reason, previousSessionFile = null }, { model: active, cwd }) => {
    const model =
      active && active.provider !== "unknown" ? { provider: active.provider, id: active.id, name: active.name } : null;
    const variables = variablesOf(process.env, cwd);
    const values = { ...variables, MODEL_PROVIDER: model?.provider, MODEL_ID: model?.id, MODEL_NAME: model?.name };
    const env = {
      ...process.env,
      ...Object.fromEntries(Object.entries(values).map(([name, value]) => [PREFIX + name, value])),
    };
    const input = {
      event: "SessionStart",
      reason,
      previous_session_file: previousSessionFile,
      session_id: variables.SESSION_ID,
      model,
    };
    for (const hook of hooks) {
      if (typeof hook?.command !== "string") {
        log.warn(`A SessionStart hook has no command: ${JSON.stringify(hook)}`);
        continue;
      }
      const timeout = Number.isInteger(hook.timeout) && hook.timeout > 0 ? hook.timeout : TIMEOUT_MS;
      const { stdin } = exec(
        withReferences(hook.command, variables),
        { cwd, env, timeout, killSignal: "SIGKILL" },
        (error) => {
          if (error)
            log.warn(
              `A SessionStart hook ${error.killed ? `ran over ${timeout} ms` : "failed"}. ${error.message.trim()}`,
            );
        },
      );
      stdin?.on("error", () => {}).end(JSON.stringify(input));
    }
  });
}

/** Turns each token into a quoted reference to its variable, so that no value is ever read as shell code. */
function withReferences(command: string, variables: Variables): string {
  return command.replace(/'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^'"\\]+/gs, (part) =>
    part.replace(VARIABLE, (token, name) => {
      const reference = `\${${PREFIX}${name}}`;
      if (variables[name] === undefined) return token;
      return part.startsWith('"') ? reference : part.startsWith("'") ? `'"${reference}"'` : `"${reference}"`;
    }),
  );
}
