/** A reference in text, such as `[[pr:42 repo="a b"]]`. */
export interface Sigil {
  /** As it was written. */
  raw: string;
  type: string;
  id: string;
  params: Record<string, string>;
}

const PARAM = /[ \t]+([A-Za-z][\w-]*)=(?:"([^"\n]*)"|([^\s"[\]]*))/g;
const SIGIL = new RegExp(String.raw`\[\[([A-Za-z][\w-]*):([^\s[\]]*)((?:${PARAM.source})*)[ \t]*\]\]`, "g");
/** A fenced block, which may be unfinished, or a span. */
const CODE =
  /^ {0,3}(`{3,}|~{3,})[^`\n]*\n[\s\S]*?(?:^ {0,3}\1[`~]*[ \t\r]*$|(?![\s\S]))|(?<!`)(`{1,8})(?!`)[^\n]*?(?<!`)\2(?!`)/gm;
/** Longer text is not searched further for a sigil's end, so that no text takes more than linear time. */
const LONGEST = 1000;

/** Splits text that holds no code into its sigils and what lies between them. */
export function splitSigils(text: string): (string | Sigil)[] {
  const parts: (string | Sigil)[] = [];
  const anchored = new RegExp(SIGIL.source, "y");
  let from = 0;
  for (let at = text.indexOf("[["); at >= 0; at = text.indexOf("[[", Math.max(from, at + 1))) {
    anchored.lastIndex = 0;
    const [raw, type = "", id = "", params = ""] = anchored.exec(text.slice(at, at + LONGEST)) ?? [];
    if (!raw) continue;
    const pairs = [...params.matchAll(PARAM)].map(([, key, quoted, bare]) => [key, quoted ?? bare]);
    parts.push(text.slice(from, at), { raw, type: type.toLowerCase(), id, params: Object.fromEntries(pairs) });
    from = at + raw.length;
  }
  return [...parts, text.slice(from)].filter((part) => part !== "");
}

/** Markdown with each sigil outside code replaced by its plain text, where `textOf` has one. */
export async function withPlainSigils(
  markdown: string,
  textOf: (sigil: Sigil) => Promise<string | undefined>,
): Promise<string> {
  if (!markdown.includes("[[")) return markdown;
  const parts: (string | Sigil)[][] = [];
  let from = 0;
  for (const { 0: code, index } of markdown.matchAll(CODE)) {
    parts.push(splitSigils(markdown.slice(from, index)), [code]);
    from = index + code.length;
  }
  const all = [...parts.flat(), ...splitSigils(markdown.slice(from))];
  return (
    await Promise.all(all.map(async (part) => (typeof part === "string" ? part : ((await textOf(part)) ?? part.raw))))
  ).join("");
}
