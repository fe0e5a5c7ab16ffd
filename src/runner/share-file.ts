import { resolve } from "node:path";
import type { ToolDefinition } from "../kit/index.ts";
import { getAttachmentToolContext } from "../kit/index.ts";
import { markerOf } from "../protocol/markers.ts";
import { ai, pi } from "./pi.ts";

export function shareFile(): ToolDefinition {
  return pi.defineTool({
    name: "share_file",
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
