import { type KeyboardEvent, useState } from "react";
import type { Approval } from "../../protocol/agent.ts";
import { Markdown } from "../content/markdown.tsx";
import { Button } from "../ui/buttons.tsx";
import { NamedIcon } from "../ui/named-icon.tsx";
import { Expiry, type QuestionProps } from "./question.tsx";

/** It has no submit button, so that Enter approves nothing unless the user has moved to an action. */
export function ApprovalForm({ request, expiresAt, onAnswer, ref }: QuestionProps) {
  const { id, title, message, toolName, icon, fields, actions } = request as typeof request & Approval;
  const [typed, setTyped] = useState(new Map<string, string>());
  const cancel = () => onAnswer({ id, cancelled: true });
  const choose = (value: string) => {
    const changed = [...typed].filter(([key, text]) => text !== fields.find((field) => field.key === key)?.value);
    onAnswer({ id, value, edits: changed.length > 0 ? Object.fromEntries(changed) : undefined });
  };
  const keepToOneLine = (event: KeyboardEvent) =>
    event.key === "Enter" && !event.nativeEvent.isComposing && event.preventDefault();
  return (
    <form
      ref={ref}
      className="question approval stack"
      role="alertdialog"
      aria-label={title || "Approval"}
      tabIndex={-1}
      onKeyDown={({ key, repeat }) => key === "Escape" && !repeat && cancel()}
    >
      <div className="heading">
        {icon && <NamedIcon name={icon} />}
        <b className="literal">{title}</b>
        {toolName && <code className="badge">{toolName}</code>}
      </div>
      {message && <Markdown text={message} />}
      {fields.map(({ key, label, value, editable, multiline }) =>
        editable ? (
          // An input would drop line breaks, and hide the end of a long value.
          <label key={key}>
            {label}
            <textarea
              className="mono"
              rows={multiline ? Math.max(3, value.split("\n").length) : 1}
              spellCheck={false}
              value={typed.get(key) ?? value}
              onChange={({ target }) => setTyped(new Map(typed).set(key, target.value))}
              onKeyDown={multiline ? undefined : keepToOneLine}
            />
          </label>
        ) : (
          <dl key={key}>
            <dt>{label}</dt>
            <dd className="literal mono">{value}</dd>
          </dl>
        ),
      )}
      <div className="actions">
        <Expiry iso={expiresAt} />
        <Button kind="quiet" onClick={cancel}>
          Cancel
        </Button>
        {actions.map(({ id: action, label, style }) => (
          <Button
            key={action}
            kind={style === "default" ? "plain" : style}
            // The second half of a double click would land on the next approval.
            onClick={({ detail }) => detail < 2 && choose(action)}
          >
            {label}
          </Button>
        ))}
      </div>
    </form>
  );
}
