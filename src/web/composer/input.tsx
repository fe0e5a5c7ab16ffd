import { type KeyboardEvent, useEffect, useLayoutEffect, useRef, useState } from "react";
import { useStore } from "zustand";
import { useSession } from "../session/session.ts";
import { useLoad } from "../ui/use-load.ts";
import { type Suggestion, suggest, triggerAt } from "./suggestions.ts";

/** On a phone Enter makes a new line, and the keyboard should not come up unasked. */
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;

/** The text box, with its `/` and `@` suggestions. */
export function Input({ placeholder, onSend }: { placeholder: string; onSend(steers: boolean): void }) {
  const session = useSession();
  const { draft } = session;
  const text = useStore(draft.store, (contents) => contents.text);
  const box = useRef<HTMLTextAreaElement>(null);
  const nextCaret = useRef<number>(undefined);
  const [caret, setCaret] = useState(0);
  const [dismissedAt, setDismissedAt] = useState<string | undefined>(text);
  const [choice, setChoice] = useState({ key: "", at: -1 });

  const trigger = dismissedAt === text ? undefined : triggerAt(text, caret);
  const key = trigger ? trigger.sign + trigger.query : "";
  const { data } = useLoad(key, async (signal) => ({
    key,
    found: trigger ? await suggest(session, trigger, signal) : [],
  }));
  const suggestions = trigger && data?.key[0] === trigger.sign ? data.found : [];
  // Enter takes the first suggestion only if it is for what is typed now, and is not a guess at a command's arguments.
  const isFirstChosen = data?.key === key && !/\s/.test(key);
  const active = choice.key === key ? choice.at : isFirstChosen ? 0 : -1;

  useEffect(() => {
    if (!IS_TOUCH) box.current?.focus();
  }, []);
  useEffect(() => {
    document.getElementById(`suggestion-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);
  useLayoutEffect(() => {
    if (nextCaret.current !== undefined) box.current?.setSelectionRange(nextCaret.current, nextCaret.current);
    nextCaret.current = undefined;
  });

  function choose({ insertText = "", runs }: Suggestion, mayRun: boolean): void {
    if (!trigger) return;
    const head = text.slice(0, trigger.from) + insertText + (trigger.sign === "@" ? " " : "");
    const next = head + text.slice(trigger.to);
    draft.setText(next);
    nextCaret.current = head.length;
    setCaret(head.length);
    if (!runs) setDismissedAt(next);
    else if (mayRun) onSend(false);
  }

  function onKeyDown(event: KeyboardEvent): void {
    // Safari ends a composition before it reports the Enter that confirmed it, and then only the key code tells.
    if (event.nativeEvent.isComposing || event.keyCode === 229) return;
    const isEnter = event.key === "Enter" && !event.shiftKey && !event.altKey;
    const step = suggestions.length > 0 && { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = suggestions[event.key === "Tab" && !event.shiftKey ? Math.max(0, active) : isEnter ? active : -1];
    if (step)
      setChoice({ key, at: (Math.max(active, step < 0 ? 0 : -1) + step + suggestions.length) % suggestions.length });
    else if (chosen) choose(chosen, isEnter);
    else if (event.key === "Escape" && suggestions.length > 0) setDismissedAt(text);
    else if (isEnter && !IS_TOUCH) onSend(event.ctrlKey || event.metaKey);
    else return;
    event.preventDefault();
  }

  return (
    <>
      {suggestions.length > 0 && (
        <div className="suggestions" role="listbox" id="suggestions" aria-label="Suggestions">
          {suggestions.map((one, at) => (
            <button
              type="button"
              role="option"
              tabIndex={-1}
              key={`${one.kind} ${one.insertText}`}
              id={`suggestion-${at}`}
              aria-selected={at === active}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => choose(one, true)}
            >
              <span className="suggestion-label">{one.label}</span>
              <span className="suggestion-detail">{one.detail}</span>
              <span className="suggestion-kind">
                {one.runs ? "runs" : one.kind === "agent-slash" ? "fills" : one.kind}
              </span>
            </button>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        id="message"
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls={suggestions.length > 0 ? "suggestions" : undefined}
        aria-activedescendant={suggestions[active] && `suggestion-${active}`}
        rows={Math.min(8, text.split("\n", 8).length)}
        placeholder={placeholder}
        value={text}
        onChange={({ target }) => {
          draft.setText(target.value);
          setCaret(target.selectionStart);
          setDismissedAt(undefined);
        }}
        onSelect={({ currentTarget }) => setCaret(currentTarget.selectionStart)}
        onKeyDown={onKeyDown}
        onPaste={(event) => {
          // Office programs put a picture of the copied text beside it.
          if (event.clipboardData.files.length === 0 || event.clipboardData.types.includes("text/plain")) return;
          event.preventDefault();
          draft.attach(event.clipboardData.files);
        }}
      />
    </>
  );
}
