import { isRecord } from "./preview.ts";

/** Enough of an event to draw it. A trigger, a stored event and an escalation's original all have it. */
export interface Happening {
  type: string;
  summary?: string;
  payload: unknown;
}

export interface Asked {
  question: string;
  options: string[];
  /** Whether one option is a whole answer. */
  isSingle: boolean;
}

export type Lifecycle = { title: string; tone: string; text?: string } & (
  | { kind: "note" | "complete"; file?: string }
  | { kind: "question"; questions: Asked[] }
  | { kind: "plan"; name: string; steps: { title: string; description?: string }[] }
  | { kind: "escalation"; original: Happening }
);

/** A list any longer goes to the generic card, which has limits. */
const LONGEST_LIST = 100;
const ENDINGS = new Map([
  ["completed", { title: "Finished", tone: "success" }],
  ["error", { title: "Ended with an error", tone: "danger" }],
  ["killed", { title: "Stopped before it finished", tone: "muted" }],
]);

const isText = (value: unknown) => typeof value === "string";
const isTextIfAny = (value: unknown) => value === undefined || isText(value);

/** What an event between sessions says. Anyone may publish these types, so one of another shape gives nothing. */
export function lifecycleOf({ type, payload }: Happening): Lifecycle | undefined {
  if (!isRecord(payload)) return undefined;
  const note = (title: string, tone: string, text: unknown) =>
    isText(text) ? ({ kind: "note", title, tone, text } as const) : undefined;
  switch (type) {
    case "lifecycle:task":
      return note("Task", "primary", payload.prompt);
    case "lifecycle:message":
      return note("Message", "primary", payload.message);
    case "lifecycle:response":
      return note(
        isText(payload.action) ? `Answer: ${payload.action.slice(0, 100)}` : "Answer",
        "primary",
        payload.response,
      );
    case "lifecycle:session_error":
      return note("Session error", "danger", payload.message);
    case "lifecycle:session_complete": {
      const { summary: text, exitReason = "completed", fullOutputPath: file } = payload;
      const ending = isText(exitReason) && ENDINGS.get(exitReason);
      return ending && isText(text) && isTextIfAny(file) ? { kind: "complete", ...ending, text, file } : undefined;
    }
    case "lifecycle:ask_question": {
      const questions = listOf(payload.questions ?? [payload], askedOf);
      return questions?.length ? { kind: "question", title: "Question", tone: "warning", questions } : undefined;
    }
    case "lifecycle:plan_review": {
      const { title: name, description: text } = payload;
      const steps = listOf(payload.steps ?? [], stepOf);
      if (!steps || !isText(name) || !isTextIfAny(text)) return undefined;
      return { kind: "plan", title: "Plan to review", tone: "warning", name, text, steps };
    }
    case "lifecycle:escalation": {
      const { reason: text, original } = payload;
      if (!isRecord(original) || !isText(original.type) || !isTextIfAny(original.summary) || !isTextIfAny(text))
        return undefined;
      const asked = { type: original.type, summary: original.summary, payload: original.payload };
      return { kind: "escalation", title: "Passed to a person", tone: "warning", text, original: asked };
    }
    default:
      return undefined;
  }
}

/** The event that first asked, however often it has been passed on. */
export function originalOf(event: Happening): Happening {
  let original = event;
  for (let found = lifecycleOf(event); found?.kind === "escalation"; found = lifecycleOf(original))
    original = found.original;
  return original;
}

function listOf<T>(value: unknown, parse: (item: unknown) => T | undefined): T[] | undefined {
  if (!Array.isArray(value) || value.length > LONGEST_LIST) return undefined;
  const items = value.map(parse);
  return items.every((item) => item !== undefined) ? items : undefined;
}

function askedOf(value: unknown): Asked | undefined {
  if (!isRecord(value) || !isText(value.question)) return undefined;
  const options = listOf(value.options ?? [], (option) => (isText(option) ? option : undefined));
  return options && { question: value.question, options, isSingle: (value.type ?? "radio") === "radio" };
}

function stepOf(value: unknown) {
  return isRecord(value) && isText(value.title) && isTextIfAny(value.description)
    ? { title: value.title, description: value.description }
    : undefined;
}
