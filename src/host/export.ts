import type { HistoryMessage, Part } from "../protocol/history.ts";

const HEADINGS: Record<string, string> = {
  user: "You",
  assistant: "Agent",
  compactionSummary: "Summary",
  branchSummary: "Summary",
};

/** A conversation for people to read. Reasoning, and custom messages that are not displayed, are left out. */
export function toMarkdown(name: string | null, messages: readonly HistoryMessage[]): string {
  return `${[`# ${name ?? "Conversation"}`, ...messages.flatMap(toBlocks)].join("\n\n")}\n`;
}

function toBlocks({
  role,
  content = [],
  summary,
  command,
  output,
  display,
  customType,
  errorMessage,
}: HistoryMessage): string[] {
  const parts: Part[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  if (role === "toolResult") return [fenced(parts.map((part) => part.text ?? `(${part.type})`).join("\n"))];
  if (role === "bashExecution") return [fenced(`$ ${command}\n${output}`)];
  if (role === "custom" && !display) return [];
  return [`## ${HEADINGS[role] ?? customType ?? role}`, summary, ...parts.map(toText), errorMessage].filter(
    (block): block is string => !!block,
  );
}

function toText({ type, text, name, arguments: args }: Part): string | undefined {
  if (type === "toolCall") return fenced(`${name} ${JSON.stringify(args, null, 2)}`);
  return type === "image" ? `(${name ?? "image"})` : text;
}

/** The fence is longer than any run of backticks inside, so that the text cannot close it. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text.trimEnd()}\n${fence}`;
}
