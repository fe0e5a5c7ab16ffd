// biome-ignore-all lint/suspicious/noArrayIndexKey: lines have only their position
import { memo, type ReactNode, useEffect, useState } from "react";
import { Button, CopyButton } from "../ui/buttons.tsx";
import { formatCount } from "../ui/format.ts";
import { highlight } from "./highlight.ts";
import { pieces } from "./pieces.ts";

const HIGHLIGHT_UP_TO = 12_000;
/** Code that is still streaming is highlighted when it pauses. */
const HIGHLIGHT_AFTER_MS = 60;
const OUTPUT_SHOWN = 20_000;

export function CodeBlock({
  code,
  language = "",
  label = language,
}: {
  code: string;
  language?: string;
  label?: string;
}) {
  const [coloured, setColoured] = useState<{ code: string; nodes?: ReactNode[] }>();
  useEffect(() => {
    if (!language || code.length > HIGHLIGHT_UP_TO) return;
    const timer = setTimeout(
      async () => setColoured({ code, nodes: await highlight(code, language) }),
      HIGHLIGHT_AFTER_MS,
    );
    return () => clearTimeout(timer);
  }, [code, language]);

  const isColoured = coloured?.nodes && code.length <= HIGHLIGHT_UP_TO && code.startsWith(coloured.code);
  return (
    <div className="code">
      <div className="code-bar">
        <span>{label}</span>
        <CopyButton label="Copy code" text={code} />
      </div>
      <Pre>
        {isColoured ? (
          <>
            {coloured.nodes}
            {code.slice(coloured.code.length)}
          </>
        ) : (
          <Lines text={code} />
        )}
      </Pre>
    </div>
  );
}

/** What a program printed. Of a great deal, only the end is drawn until the user asks for it all. */
export function Output({ text, tone }: { text: string; tone?: "danger" }) {
  const [isWhole, setWhole] = useState(false);
  const hidden = isWhole ? 0 : Math.max(0, text.length - OUTPUT_SHOWN);
  return (
    <div className="output" data-tone={tone}>
      {hidden > 0 && (
        <Button kind="quiet" onClick={() => setWhole(true)}>
          Show {formatCount(hidden)} earlier characters
        </Button>
      )}
      <Pre>
        <Lines text={text.slice(hidden).trimEnd()} />
      </Pre>
    </div>
  );
}

export function Diff({ diff }: { diff: string }) {
  const tones: Record<string, string> = { "+": "added", "-": "removed" };
  return (
    <div className="output">
      <Pre>
        {diff.split("\n", 2000).map((line, at) => (
          <span key={at} className={`line ${tones[line[0] ?? ""] ?? ""}`}>
            {line || " "}
          </span>
        ))}
      </Pre>
    </div>
  );
}

function Pre({ children }: { children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to scroll it
    <pre tabIndex={0}>
      <code>{children}</code>
    </pre>
  );
}

/** In blocks, so that text added at the end does not make the browser lay out all of it again. */
export const Lines = memo(({ text }: { text: string }) =>
  pieces(text).map((piece, at) => (
    <span key={at} className="line">
      {piece}
    </span>
  )),
);
