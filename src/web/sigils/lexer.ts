import type { MarkedOptions, TokenizerExtensionFunction } from "marked";
import { type Sigil, splitSigils } from "../../protocol/sigils.ts";

const START = /^\[\[[A-Za-z][\w-]*:/;
const LONGEST = 1000;

export interface SigilToken {
  type: "sigil";
  raw: string;
  sigil: Sigil;
  /** It follows a backtick that the rest of a streaming text may yet close. */
  mayBeCode: boolean;
}

const tokenize: TokenizerExtensionFunction = function (source, before): SigilToken | undefined {
  if (!START.test(source) || this.lexer.state.inLink) return undefined;
  const [sigil] = splitSigils(source.slice(0, LONGEST));
  if (typeof sigil !== "object") return undefined;
  const mayBeCode = before.some(({ type, raw }) => type === "text" && raw.includes("`"));
  return { type: "sigil", raw: sigil.raw, sigil, mayBeCode };
};

/** So that a `*` or `_` within a sigil closes no emphasis that began before it. */
function emStrongMask(source: string): string {
  if (!source.includes("[[")) return source;
  return splitSigils(source)
    .map((part) => (typeof part === "string" ? part : part.raw.replace(/[*_~]/g, "a")))
    .join("");
}

/** Makes sigils tokens of their own. The lexer has by then taken out code. */
export const SIGIL_SYNTAX = {
  extensions: { inline: [tokenize], renderers: {}, childTokens: {} },
  hooks: { emStrongMask } as MarkedOptions["hooks"],
} satisfies MarkedOptions;
