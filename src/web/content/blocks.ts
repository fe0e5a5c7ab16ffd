import { Lexer, type Token } from "marked";
import { SIGIL_SYNTAX } from "../sigils/lexer.ts";
import { pieces } from "./pieces.ts";

/** A block may yet be joined by what follows it, as a list is by its next item, but not by what follows that. */
const BLOCKS_UNSETTLED = 3;

export interface Blocks {
  /** The start of the text, whose tokens can no longer change. */
  settledText: string;
  settled: Token[];
  rest: Token[];
}

export const NO_BLOCKS: Blocks = { settledText: "", settled: [], rest: [] };

/** Splits Markdown into blocks. For text that has only grown since `earlier`, just its end is read again. */
export function toBlocks(source: string, earlier: Blocks): Blocks {
  const text = source.replace(/\r\n?/g, "\n");
  const base = text.startsWith(earlier.settledText) ? earlier : NO_BLOCKS;
  const unread = text.slice(base.settledText.length);
  const tokens = lex(unread);
  // Not every token's `raw` is its exact source. One that is not stays unsettled, as does all that follows it.
  let [count, length, read] = [0, 0, 0];
  for (const [index, token] of tokens.slice(0, -BLOCKS_UNSETTLED).entries()) {
    if (token.type === "def" || !unread.startsWith(token.raw, read)) break;
    read += token.raw.length;
    // What follows must read the same without what came before: after a blank line, or at a word of a long paragraph.
    const isClean = unread.endsWith("\n\n", read) || ("isPiece" in token && /\p{L}/u.test(unread.charAt(read)));
    if (isClean) [count, length] = [index + 1, read];
  }
  return {
    settledText: text.slice(0, base.settledText.length + length),
    settled: count > 0 ? [...base.settled, ...tokens.slice(0, count)] : base.settled,
    rest: tokens.slice(count),
  };
}

/** An endless paragraph is cut up before its inline marks are read, which costs more than linear time. */
function lex(text: string): Token[] {
  const lexer = new Lexer({ gfm: true, ...SIGIL_SYNTAX });
  const blocks = lexer.blockTokens(text, []);
  const long = new Set(blocks.filter(({ type, raw }) => type === "paragraph" && pieces(raw).length > 1));
  const skipped = new Set([...long].map((block) => ("tokens" in block ? block.tokens : undefined)));
  for (const { src, tokens } of lexer.inlineQueue) if (!skipped.has(tokens)) lexer.inlineTokens(src, tokens);
  const toParagraph = (raw: string): Token => ({
    type: "paragraph",
    raw,
    text: raw,
    tokens: lexer.inlineTokens(raw),
    isPiece: true,
  });
  return blocks.flatMap((block) => (long.has(block) ? pieces(block.raw).map(toParagraph) : block));
}
