import { Type } from "@earendil-works/pi-ai";
import { createSurface, defineAgent, type ExtensionFactory, SurfaceCommandError } from "pi-web-runner/kit";

interface Item {
  text: string;
  done: boolean;
}

// No model is involved in: POST /api/sessions/default/surfaces/list/add {"text":"milk"}
const shoppingList: ExtensionFactory = (pi) => {
  const list = createSurface<{ items: Item[] }>(pi, {
    domain: "list",
    initialState: { items: [] },
    commands: {
      add({ text }: { text?: unknown }, { get, setState }) {
        if (typeof text !== "string" || !text) throw new SurfaceCommandError("no_text", "Send { text }.");
        setState(({ items }) => ({ items: [...items, { text, done: false }] }));
        return { count: get().items.length };
      },
      tick({ text }: { text?: unknown }, { setState }) {
        setState(({ items }) => ({
          items: items.map((item) => (item.text === text ? { ...item, done: true } : item)),
        }));
      },
    },
  });

  pi.registerTool({
    name: "add_item",
    label: "Add item",
    description: "Put something on the shopping list.",
    parameters: Type.Object({ text: Type.String() }),
    async execute(_callId, { text }) {
      await list.dispatch("add", { text });
      return { content: [{ type: "text", text: JSON.stringify(list.get().items) }], details: {} };
    },
  });
};

export default defineAgent({
  systemPrompt: "You keep the user's shopping list.",
  noTools: "builtin",
  extensions: [shoppingList],
});
