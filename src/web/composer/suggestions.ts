import type { CompletionItem } from "../../protocol/http.ts";
import type { Session } from "../session/session.ts";

export interface Suggestion extends Pick<CompletionItem, "kind" | "label" | "detail" | "insertText"> {
  /** A command runs when it is chosen. Anything else only fills the box. */
  runs?: boolean;
}

/** The word before the caret that is being completed. */
export interface Trigger {
  sign: "/" | "@";
  query: string;
  from: number;
  to: number;
}

const OWN_COMMANDS = [
  { name: "compact", description: "Summarise the conversation to free context" },
  { name: "new", description: "Start an empty conversation in this session" },
  { name: "reload", description: "Reload extensions, skills and prompts" },
];

export function triggerAt(text: string, caret: number): Trigger | undefined {
  const before = text.slice(Math.max(0, caret - 300), caret);
  const [, mention] = /(?:^|\s)@(\S*)$/.exec(before) ?? [];
  if (mention !== undefined) return { sign: "@", query: mention, from: caret - mention.length - 1, to: caret };
  return caret <= 300 && /^\/[^\n]*$/.test(before)
    ? { sign: "/", query: before.slice(1), from: 0, to: caret }
    : undefined;
}

export async function suggest(session: Session, { sign, query }: Trigger, signal: AbortSignal): Promise<Suggestion[]> {
  const completing = session.get<{ items: CompletionItem[] }>("/completion", { trigger: sign, q: query }, signal);
  if (sign === "@" || /\s/.test(query)) return (await completing).items;
  const listing = session.get<{ commands: typeof OWN_COMMANDS }>("/commands", {}, signal);
  const [{ items }, { commands }] = await Promise.all([completing, listing]);
  const byName = new Map(
    [...commands, ...OWN_COMMANDS.filter((own) => !commands.some(({ name }) => name === own.name))].map((one) => [
      one.name,
      one,
    ]),
  );
  const runnable = [...byName.values()]
    .filter(({ name }) => !name.startsWith("surface:") && name.toLowerCase().startsWith(query.toLowerCase()))
    .map(({ name, description }) => ({
      kind: "command",
      label: `/${name}`,
      detail: description,
      insertText: `/${name} `,
      runs: true,
    }));
  const isExact = ({ label }: Suggestion) => Number(label === `/${query}`);
  return [...items, ...runnable].sort((a, b) => isExact(b) - isExact(a));
}
