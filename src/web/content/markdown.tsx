// biome-ignore-all lint/suspicious/noArrayIndexKey: the parts of a text have only their position

import type { MarkedToken, Token, Tokens } from "marked";
import { createElement, memo, type ReactNode, useContext, useEffect, useMemo, useRef, useState } from "react";
import type { SigilToken } from "../sigils/lexer.ts";
import { SigilScope, SigilText } from "../sigils/sigil.tsx";
import { NO_BLOCKS, toBlocks } from "./blocks.ts";
import { CodeBlock } from "./code.tsx";
import { SafeImage, SafeLink } from "./safe.tsx";
import { Table } from "./table.tsx";

/** Text that comes faster than this is drawn over several frames, so that typing never waits for it. */
const CHARS_PER_FRAME = 2000;
const CHARS_AT_FIRST = 20_000;

/** Markdown as React elements. HTML in it is shown as the text that it is. */
export const Markdown = memo(({ text }: { text: string }) => {
  const [shown, setShown] = useState(Math.min(text.length, CHARS_AT_FIRST));
  useEffect(() => {
    if (shown >= text.length) return;
    const frame = requestAnimationFrame(() => setShown(Math.min(text.length, shown + CHARS_PER_FRAME)));
    return () => cancelAnimationFrame(frame);
  }, [shown, text.length]);

  const last = useRef(NO_BLOCKS);
  const visible = text.slice(0, shown);
  const { settled, rest } = useMemo(() => {
    try {
      last.current = toBlocks(visible, last.current);
    } catch {
      // Quotes nested thousands deep overflow the lexer's stack.
      last.current = { ...NO_BLOCKS, rest: [{ type: "code", raw: visible, text: visible }] };
    }
    return last.current;
  }, [visible]);
  const scope = useContext(SigilScope);
  return (
    <div className="markdown">
      <SigilScope value={scope && shown < text.length ? "streaming" : scope}>
        {[...settled, ...rest].map((token, at) => (
          <Block key={at} token={token} />
        ))}
      </SigilScope>
    </div>
  );
});

const Block = memo(
  ({ token }: { token: Token }) => render(token as MarkedToken),
  (before, after) => before.token.raw === after.token.raw && before.token.type === after.token.type,
);

function all(tokens: Token[] = []): ReactNode[] {
  return tokens.map((token, at) => <Block key={at} token={token} />);
}

function render(token: MarkedToken | SigilToken): ReactNode {
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return createElement(`h${Math.min(6, token.depth + 1)}`, null, all(token.tokens));
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/)[0]?.toLowerCase()} />;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, all(token.tokens));
    case "list":
      return token.ordered ? <ol start={token.start || undefined}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li className={token.task ? "task" : undefined}>{all(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "To do"} />;
    case "table": {
      const cells = (row: Tokens.TableCell[]) => row.map((cell) => all(cell.tokens));
      return <Table columns={cells(token.header)} rows={token.rows.map(cells)} align={token.align} />;
    }
    case "link":
      return <SafeLink href={decodeEntities(token.href)}>{all(token.tokens)}</SafeLink>;
    case "image":
      return <SafeImage src={decodeEntities(token.href)} alt={token.text} />;
    case "sigil":
      return <SigilText token={token} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "hr":
    case "br":
      return createElement(token.type);
    case "html":
      return token.block ? <p className="literal">{token.text}</p> : token.text;
    case "text":
      return token.tokens ? all(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    default:
      return null;
  }
}

const entities = new Map<string, string>();

/** Only a whole entity ever reaches the parser, and only text comes out of it. */
function decodeEntities(text: string): string {
  return text.replace(/&#?\w{1,32};/g, (entity) => {
    const decoded =
      entities.get(entity) ??
      (new DOMParser().parseFromString(`.${entity}`, "text/html").body.textContent ?? "").slice(1);
    entities.set(entity, decoded);
    return decoded;
  });
}
