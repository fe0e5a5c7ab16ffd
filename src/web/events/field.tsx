import { type ReactNode, useContext, useId } from "react";
import { PiWebError } from "../../protocol/errors.ts";
import { invalid } from "../../protocol/validate.ts";
import { FormError } from "../ui/modal.tsx";

export interface ControlProps {
  id: string;
  name: string;
  "aria-invalid": boolean;
  "aria-describedby": string;
}

interface FieldProps {
  /** Its path in the request, which is how the host names a field that it refuses. */
  name: string;
  label: string;
  hint?: string;
  children(props: ControlProps): ReactNode;
}

export function Field({ name, label, hint, children }: FieldProps) {
  const id = useId();
  const problem = problemAt(name, useContext(FormError));
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, name, "aria-invalid": !!problem, "aria-describedby": `${id}-note` })}
      <small id={`${id}-note`} className={problem ? "error-text" : "muted"}>
        {problem ?? hint}
      </small>
    </div>
  );
}

/** A dropdown's options, from values and their labels. */
export function Options({ of }: { of: Record<string, string> }) {
  return Object.entries(of).map(([value, label]) => (
    <option key={value} value={value}>
      {label}
    </option>
  ));
}

export function parseJson(name: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw invalid(name, "is not valid JSON");
  }
}

function problemAt(name: string, error: unknown): string | undefined {
  if (!(error instanceof PiWebError)) return undefined;
  const path = error.details.fields?.find((field) => field === name || field.startsWith(`${name}.`));
  if (!path) return undefined;
  const own = error.message.split(/; (?=[\w.()]+: )/).find((part) => part.startsWith(`${path}: `));
  return own?.slice(path.length + 2) ?? error.message;
}
