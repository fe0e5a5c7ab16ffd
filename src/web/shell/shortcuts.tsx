import { useEffect, useEffectEvent } from "react";
import { KeyValues } from "../content/table.tsx";
import { useSession, useView } from "../session/session.ts";
import { Modal } from "../ui/modal.tsx";

const KEY_NAMES: Record<string, string> = {
  esc: "escape",
  return: "enter",
  up: "arrowup",
  down: "arrowdown",
  left: "arrowleft",
  right: "arrowright",
  space: " ",
};

const TYPING = [
  ["Enter", "Send, or queue during a turn"],
  ["Ctrl+Enter", "Steer the running turn"],
  ["Shift+Enter", "New line"],
  ["/", "Commands. Enter runs one, Tab fills it in"],
  ["@", "Files and attachments"],
  ["!", "Run a shell command; !! hides it from the model"],
];

export interface OwnShortcut {
  key: string;
  description: string;
  run(): void;
}

/** Runs the app's shortcuts and those of the agent's extensions, which come first. */
export function useShortcuts(own: OwnShortcut[]): void {
  const session = useSession();
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const theirs = session.store.getState().shortcuts.map(({ key }) => ({
      key,
      run: () => session.act("/shortcuts", { key, editorText: session.draft.lend() }),
    }));
    const found = [...theirs, ...own].find(({ key }) => matches(event, key));
    if (!found || event.defaultPrevented) return;
    event.preventDefault();
    if (!event.repeat) found.run();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKeyDown(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** `shortcut` is written as in pi: `ctrl+shift+e`. One that would take a key from typing or moving the focus never matches. */
function matches(event: KeyboardEvent, shortcut: string): boolean {
  const parts = shortcut.toLowerCase().split(/\+(?!$)/);
  const key = parts.pop() ?? "";
  const held = { ctrl: event.ctrlKey, alt: event.altKey, shift: event.shiftKey, super: event.metaKey };
  if (!(held.ctrl || held.alt || held.super || /^f\d+$/.test(key)) || event.getModifierState?.("AltGraph"))
    return false;
  // With Alt or Shift held, `key` is another character on many keyboards.
  const pressed = [event.key?.toLowerCase(), event.code?.replace(/^(Key|Digit)/, "").toLowerCase()];
  return (
    pressed.includes(KEY_NAMES[key] ?? key) &&
    Object.entries(held).every(([name, isHeld]) => isHeld === parts.includes(name))
  );
}

export function ShortcutHelp({ own, onClose }: { own: OwnShortcut[]; onClose(): void }) {
  const theirs = useView((view) => view.shortcuts);
  const rows = (pairs: (string | undefined)[][]) => (
    <KeyValues rows={pairs.map(([key, value]) => ({ key: <kbd>{key}</kbd>, value }))} />
  );
  const pairsOf = (list: { key: string; description?: string }[]) =>
    list.map(({ key, description }) => [key.replace(/\b[a-z]/g, (letter) => letter.toUpperCase()), description]);
  return (
    <Modal title="Keyboard shortcuts" onClose={onClose}>
      {rows([...TYPING, ...pairsOf(own)])}
      {theirs.length > 0 && (
        <>
          <h3>From this agent</h3>
          {rows(pairsOf(theirs))}
        </>
      )}
    </Modal>
  );
}
