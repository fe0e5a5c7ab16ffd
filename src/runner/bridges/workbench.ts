import { randomUUID } from "node:crypto";
import { UI_DETAILS_KEY } from "../../protocol/constants.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import type { Params, Result } from "../../protocol/frames.ts";
import { OWN_EXTENSION } from "../extensions.ts";
import { ai } from "../pi.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Shows an agent's author what is in effect, and runs a tool for them by hand. */
export function workbenchBridge(context: BridgeContext): Bridge {
  let running = new AbortController();

  async function runTool({ name, args, timeoutMs }: Params<"run_tool">): Promise<Result<"run_tool">> {
    const tool = context.session.agent.state.tools.find((one) => one.name === name);
    if (!tool) throw new PiWebError("NOT_FOUND", `The agent has no active tool "${name}".`);
    const id = `manual_${randomUUID()}`;
    let checked: unknown;
    try {
      const prepared = tool.prepareArguments ? tool.prepareArguments(args) : args;
      checked = ai.validateToolArguments(tool, { type: "toolCall", id, name, arguments: Object(prepared) });
    } catch (error) {
      throw new PiWebError("VALIDATION_FAILED", messageOf(error));
    }

    const ui: unknown[] = [];
    const signal = AbortSignal.any([running.signal, AbortSignal.timeout(timeoutMs)]);
    const start = performance.now();
    const result = await Promise.resolve()
      .then(() =>
        tool.execute(id, checked, signal, (update) => ui.push(...[update?.details?.[UI_DETAILS_KEY] ?? []].flat())),
      )
      .catch((error) => ({ content: [{ type: "text", text: messageOf(error) }], details: undefined, isError: true }));
    const { content = [], details, isError, error } = Object(result);
    return { content, details, isError: isError === true || error === true, ui, durationMs: performance.now() - start };
  }

  return {
    abort() {
      running.abort();
      running = new AbortController();
    },
    commands: {
      run_tool: runTool,
      describe_agent() {
        const { session } = context;
        const active = session.getActiveToolNames();
        const { resourceLoader } = session;
        return {
          systemPrompt: session.systemPrompt,
          tools: session.getAllTools().map(({ name, description, parameters }) => ({
            name,
            description,
            parameters,
            active: active.includes(name),
          })),
          skills: resourceLoader
            .getSkills()
            .skills.map(({ name, description, filePath }) => ({ name, description, path: filePath })),
          extensions: resourceLoader
            .getExtensions()
            .extensions.filter(({ path }) => path !== `<inline:${OWN_EXTENSION}>`)
            .map(({ path, commands, tools }) => ({
              path,
              commands: [...commands.keys()],
              tools: [...tools.keys()],
            })),
        };
      },
    },
  };
}
