import { type FormEvent, type ReactNode, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";
import { Button } from "../ui/buttons.tsx";

interface JsonFormProps {
  label: string;
  initial: string;
  action: string;
  /** More fields, which come before the JSON and are passed to `run` by name. */
  children?: ReactNode;
  /** Returns what to show. */
  run(value: unknown, fields: Record<string, string>): Promise<ReactNode>;
}

/** Takes JSON, does something with it, and shows the outcome below. */
export function JsonForm({ label, initial, action, children, run }: JsonFormProps) {
  const [outcome, setOutcome] = useState<ReactNode>();
  const [isRunning, setRunning] = useState(false);
  async function onSubmit(event: FormEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    setRunning(true);
    try {
      setOutcome(await run(JSON.parse(fields.json ?? ""), fields));
    } catch (error) {
      const text = error instanceof SyntaxError ? `That is not JSON: ${error.message}` : messageOf(error);
      setOutcome(
        <p className="error-text literal" role="alert">
          {text}
        </p>,
      );
    }
    setRunning(false);
  }
  return (
    <form className="stack" onSubmit={onSubmit}>
      {children}
      <label>
        {label}{" "}
        <textarea
          name="json"
          className="mono"
          rows={Math.min(10, initial.split("\n").length + 1)}
          defaultValue={initial}
          spellCheck={false}
        />
      </label>
      <div>
        <Button type="submit" kind="primary" disabled={isRunning}>
          {action}
        </Button>
      </div>
      {outcome}
    </form>
  );
}
