import { Type } from "@earendil-works/pi-ai";
import { defineTool } from "@earendil-works/pi-coding-agent";
import { defineAgent, getAttachmentToolContext } from "pi-web-runner/kit";

const sortLines = defineTool({
  name: "sort_lines",
  label: "Sort lines",
  description: "Sort the lines of an attached text file, and give the user the result as a new file.",
  parameters: Type.Object({ attachmentId: Type.String({ description: "The id in the file's [attachment] marker" }) }),
  async execute(_callId, { attachmentId }) {
    const attachments = getAttachmentToolContext();
    const file = await attachments.resolve(attachmentId);
    const lines = new TextDecoder()
      .decode(await file.bytes())
      .split(/\r?\n/)
      .filter(Boolean)
      .sort();
    const bytes = new TextEncoder().encode(`${lines.join("\n")}\n`);
    const output = await attachments.publish({ bytes, name: `sorted-${file.meta.name}` });
    return { content: [{ type: "text", text: `Sorted ${lines.length} lines into ${output.name}.` }], details: output };
  },
});

export default defineAgent({
  systemPrompt: "You sort the text files that the user attaches.",
  noTools: "builtin",
  customTools: [sortLines],
  // Offered after "@", for a user with no file at hand.
  attachmentCatalog: {
    list: (query) => [{ id: "fruit", name: "fruit.txt", version: "1" }].filter(({ name }) => name.includes(query)),
    resolve: () => ({ bytes: new TextEncoder().encode("pear\napple\nfig\n"), name: "fruit.txt" }),
  },
});
