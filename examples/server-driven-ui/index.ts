import { availableParallelism, freemem, platform, totalmem } from "node:os";
import { Type } from "@earendil-works/pi-ai";
import { defineTool } from "@earendil-works/pi-coding-agent";
import { defineAgent, emitUi } from "pi-web-runner/kit";

const machineReport = defineTool({
  name: "machine_report",
  label: "Machine report",
  description: "Show the user a report on this machine.",
  parameters: Type.Object({}),
  async execute(_callId, _params, _signal, onUpdate) {
    const used = Math.round((1 - freemem() / totalmem()) * 100);
    emitUi(onUpdate, { kind: "builtin", component: "progress", props: { label: "Memory in use", value: used } });
    emitUi(onUpdate, {
      kind: "sandbox",
      title: "This machine",
      root: {
        el: "box",
        style: { gap: "sm" },
        children: [
          { el: "badge", text: platform(), style: { tone: "info" } },
          { el: "keyValue", rows: [{ key: "Processors", value: String(availableParallelism()) }] },
        ],
      },
    });
    return { content: [{ type: "text", text: `The report is on screen. ${used}% of memory is in use.` }], details: {} };
  },
});

export default defineAgent({
  systemPrompt: "When asked about this machine, use machine_report.",
  noTools: "builtin",
  customTools: [machineReport],
});
