import { expect, test } from "vitest";
import { parseUiSpec } from "../../src/protocol/ui-spec.ts";
import { agentWith, serve, tool } from "../support/index.ts";

const style = { tone: "info", size: "sm", gap: "md", pad: "lg", align: "between", weight: "bold" };
const sandbox = (root) => ({ kind: "sandbox", root });
const EVERY_NODE = sandbox({
  el: "box",
  direction: "row",
  style,
  children: [
    { el: "text", text: "a", style },
    { el: "badge", text: "b" },
    { el: "heading", text: "c", level: 2 },
    { el: "divider" },
    { el: "code", text: "d", lang: "ts", block: true },
    { el: "link", text: "e", href: "mailto:e@example.com" },
    { el: "list", items: ["f"], ordered: true },
    { el: "keyValue", rows: [{ key: "g", value: "h" }] },
    { el: "table", columns: ["i"], rows: [["j"]], caption: "k" },
    { el: "box", children: [{ el: "image", src: "data:image/png;base64,", alt: "l" }] },
  ],
});

test("emitted UI is streamed, kept with its call in history and hidden from the model, and a bad spec is logged", async () => {
  const show = tool(
    "show",
    'for (const spec of args.specs) kit.emitUi(onUpdate, spec); kit.emitUi(undefined, {}); return "shown";',
  );
  const { session, model } = await serve(agentWith({}, { fields: `customTools: [${show}]` }));
  const good = [
    { kind: "builtin", component: "metric", title: "T", props: { label: "ONLY FOR PEOPLE", value: 1 } },
    EVERY_NODE,
  ];
  model.script.push({
    tool: "show",
    args: { specs: [good[0], sandbox({ el: "link", text: "x", href: "javascript:alert(1)" }), good[1]] },
  });
  const turn = await session.ask("go");
  const { toolCallId } = turn.find(({ type }) => type === "tool-input-available");
  expect(turn.filter(({ type }) => type === "data-pi-ui")).toEqual(
    good.map((data) => ({ type: "data-pi-ui", toolCallId, data })),
  );
  expect(turn.filter(({ preliminary }) => preliminary)).toEqual([]);
  expect(await session.log()).toContain("The UI that show emitted is not shown: root.href: must be an http");
  expect(model.requests.at(-1).messages.at(-1).content).toBe("shown");

  await session.stop();
  expect((await session.messages())[2]).toMatchObject({ role: "toolResult", toolCallId, ui: good });
});

test.each([
  [null, "spec"],
  [{ kind: "html" }, "kind"],
  [sandbox({ el: "script" }), "root.el"],
  [sandbox({ el: "text", text: "a", style: { color: "red" } }), "root.style"],
  [sandbox({ el: "box", children: [{ el: "image", src: "file:///etc/passwd" }] }), "root.children[0].src"],
  [
    sandbox(Array.from({ length: 150 }).reduce((child) => ({ el: "box", children: [child] }), { el: "divider" })),
    "too deeply",
  ],
])("an invalid spec is refused with its place (%#)", (spec, place) => {
  expect(parseUiSpec(spec)).toEqual({ problem: expect.stringContaining(place) });
});
