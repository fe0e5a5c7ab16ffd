import { randomUUID } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import type { AgentSession, ExtensionUIContext, ExtensionWidgetOptions } from "@earendil-works/pi-coding-agent";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import { type Bridge, type BridgeContext, extendUi } from "./bridge.ts";

const WIDGET_COLUMNS = 80;
const REDRAW_AFTER_MS = 100;

type WidgetFactory = NonNullable<Parameters<ExtensionUIContext["setWidget"]>[1]>;

/** What extensions show beside the conversation, as plain text. pi's RPC mode drops half of it, and leaves colours in. */
export function displayBridge(context: BridgeContext): Bridge {
  const { channel, log } = context;
  const components = new Map<string, ReturnType<WidgetFactory>>();
  let editorText = "";

  const show = (method: string, fields: object) =>
    channel.send({ type: "extension_ui_request", id: randomUUID(), method, ...fields });
  const plain = (text: unknown) => (text === undefined ? undefined : stripVTControlCharacters(String(text)));
  const dropComponent = (key: string) => {
    components.get(key)?.dispose?.();
    components.delete(key);
  };

  /** A terminal component is drawn as text. One that needs more of a terminal than a width shows nothing. */
  function setWidget(
    widgetKey: string,
    content: string[] | WidgetFactory | undefined,
    options?: ExtensionWidgetOptions,
  ) {
    const showLines = (lines?: readonly string[]) =>
      show("setWidget", { widgetKey, widgetLines: lines?.map(plain), widgetPlacement: options?.placement });
    dropComponent(widgetKey);
    if (typeof content !== "function") return showLines(content);
    const attempt = (draw: () => void) => {
      try {
        draw();
      } catch (error) {
        log.warn(`The widget "${widgetKey}" needs a terminal: ${messageOf(error)}`);
      }
    };
    let isDue = false;
    const draw = () => {
      isDue = false;
      const component = components.get(widgetKey);
      if (component) showLines(component.render(WIDGET_COLUMNS));
    };
    const requestRender = () => {
      if (!isDue) setTimeout(() => attempt(draw), REDRAW_AFTER_MS).unref();
      isDue = true;
    };
    attempt(() => {
      const terminal = { requestRender } as Parameters<WidgetFactory>[0];
      components.set(widgetKey, content(terminal, context.session.extensionRunner.getUIContext().theme));
      draw();
    });
  }

  const setEditorText = (text: string, pasted?: string) => {
    editorText = text;
    show("set_editor_text", { text, pasted });
  };

  const ui: Partial<ExtensionUIContext> = {
    notify(message, notifyType) {
      show("notify", { message: plain(message), notifyType });
      // Nobody may be connected to see it.
      log
        .child("notify")
        [notifyType === "warning" ? "warn" : notifyType === "error" ? "error" : "info"](plain(message) ?? "");
    },
    setStatus: (statusKey, text) => show("setStatus", { statusKey, statusText: plain(text) }),
    setWidget,
    setTitle: (title) => show("setTitle", { title: plain(title) }),
    setWorkingMessage: (message) => show("setWorkingMessage", { message: plain(message) }),
    setEditorText: (text) => setEditorText(text),
    pasteToEditor: (text) => setEditorText(editorText + text, text),
    getEditorText: () => editorText,
  };

  const shortcutsOf = (session: AgentSession) => session.extensionRunner.getShortcuts({});
  const listShortcuts = (session: AgentSession) =>
    [...shortcutsOf(session)].map(([key, { description }]) => ({ key, description }));
  /** The extensions that set what is showing have been replaced. */
  const startOver = (session: AgentSession) => {
    for (const key of components.keys()) dropComponent(key);
    channel.notify("display_reset", {});
    const shortcuts = listShortcuts(session);
    if (shortcuts.length > 0) show("setShortcuts", { shortcuts });
  };

  return {
    attach(session) {
      extendUi(session, ui);
      startOver(session);
      const reload = session.reload.bind(session);
      session.reload = () => reload({ beforeSessionStart: () => startOver(session) });
      session.subscribe((event) => {
        if (event.type === "message_start" && event.message.role === "user") editorText = "";
      });
    },
    commands: {
      list_shortcuts: () => listShortcuts(context.session),
      async run_shortcut({ key, editorText: typed }) {
        await context.started();
        const { session, turn } = context;
        const [, shortcut] = [...shortcutsOf(session)].find(([name]) => name === key.toLowerCase()) ?? [];
        if (!shortcut) throw new PiWebError("NOT_FOUND", `No extension has the shortcut "${key}".`);
        editorText = typed ?? editorText;
        turn.run(key, async () => shortcut.handler(session.extensionRunner.createContext()));
      },
    },
  };
}
