import { resolve } from "node:path";
import type { AgentDefinition, ToolDefinition } from "../kit/index.ts";
import { getAttachmentToolContext } from "../kit/index.ts";
import { markerOf } from "../protocol/markers.ts";
import { ai, pi } from "./pi.ts";

const NAME = "share_file";

/** The tools that pi-web adds to the default set. Under `noTools` or a `tools` list an agent gets those it names. */
export function hostTools({ tools, noTools, customTools }: AgentDefinition): ToolDefinition[] {
  const isNamed = tools?.some((name) => name === NAME || name === `+${NAME}`);
  const isDefault = !noTools && (tools?.every((name) => /^[+-]/.test(name) && name !== `-${NAME}`) ?? true);
  const isTaken = customTools?.some(({ name }) => name === NAME);
  return (isNamed || isDefault) && !isTaken && getAttachmentToolContext().available ? [shareFile()] : [];
}

function shareFile(): ToolDefinition {
  return pi.defineTool({
    name: NAME,
    label: "Share file",
    description:
      "Give the user a file to download. They cannot see your working folder, so share what you make for them.",
    parameters: ai.Type.Object({ path: ai.Type.String({ description: "The file to share" }) }),
    async execute(_callId, { path }, _signal, _onUpdate, { cwd }) {
      const shared = await getAttachmentToolContext().publish({ path: resolve(cwd, path) });
      return {
        content: [{ type: "text", text: `Shared ${markerOf({ ...shared, id: shared.attachmentId })}` }],
        details: shared,
      };
    },
  });
}
