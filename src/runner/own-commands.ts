import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { InboxItem } from "../protocol/agent.ts";
import type { BridgeContext } from "./bridges/bridge.ts";

/** What a message runs instead of going to the model, if it is a command or shell input. */
export function commandIn({ id, message }: InboxItem, context: BridgeContext): (() => Promise<unknown>) | undefined {
  const { session, runtime, agent } = context;
  const [, name = "", args] = /^\/(\S+)(?:\s+([\s\S]*))?$/.exec(message) ?? [];
  if (session.extensionRunner.getCommand(name)) {
    return () => session.prompt(args ? `/${name} ${args}` : `/${name}`, { source: "rpc" });
  }
  // pi has these only in its terminal.
  if (!session.promptTemplates.some((template) => template.name === name)) {
    if (name === "reload" && !args) return () => session.waitForIdle().then(() => session.reload());
    if (name === "new" && !args) return () => runtime.newSession();
    if (name === "compact") return () => session.waitForIdle().then(() => session.compact(args));
  }

  const [, bangs, command] = /^(!!?)\s*([^\s!][\s\S]*)$/.exec(message) ?? [];
  // An agent that has no shell may be passed a stranger's text, which must stay text.
  const hasShell = () => session.getActiveToolNames().includes("bash") || session.hasExtensionHandlers("user_bash");
  if (!command || !(agent.definition.shellInput ?? hasShell())) return undefined;
  return () => runShell(session, { id, command, excludeFromContext: bangs === "!!" }, context);
}

async function runShell(
  session: AgentSession,
  { id, command, excludeFromContext }: { id: string; command: string; excludeFromContext: boolean },
  { channel }: BridgeContext,
) {
  const onOutput = (output: string) => channel.notify("shell", { id, phase: "output", output });
  channel.notify("shell", { id, phase: "start", command, excludeFromContext });
  let result: Awaited<ReturnType<AgentSession["executeBash"]>> | undefined;
  try {
    const cwd = session.sessionManager.getCwd();
    const override = await session.extensionRunner.emitUserBash({
      type: "user_bash",
      command,
      excludeFromContext,
      cwd,
    });
    result = override?.result;
    if (result) {
      onOutput(result.output);
      session.recordBashResult(command, result, { excludeFromContext });
    }
    result ??= await session.executeBash(command, onOutput, { excludeFromContext, operations: override?.operations });
  } finally {
    channel.notify("shell", { id, phase: "end", exitCode: result?.exitCode, cancelled: result?.cancelled });
  }
}
