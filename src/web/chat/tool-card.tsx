import { Check, CircleAlert, CircleSlash, LoaderCircle } from "lucide-react";
import { CodeBlock, Diff, Output } from "../content/code.tsx";
import { EmittedUi } from "../content/emitted-ui.tsx";
import { Parts } from "../content/parts.tsx";
import { AttachedFile } from "../content/safe.tsx";
import { useLook } from "../services/mode.ts";
import type { ItemOf, ToolOutput } from "../session/items.ts";
import { Fold } from "../ui/fold.tsx";
import { formatDuration, pretty } from "../ui/format.ts";

export function ToolCard({
  item: { name, input, output, isError, isOpen, isDone, durationMs, ui },
}: {
  item: ItemOf<"tool">;
}) {
  const { diff, displayUrl, name: fileName, mimeType } = Object(output?.details);
  const { foldsTools, opensDiffs, showsFiles } = useLook();
  const hint = Object.values(Object(input)).find((value) => typeof value === "string");
  const hasContent = Array.isArray(output?.content) && output.content.length > 0;
  const opens = (typeof diff === "string" && opensDiffs) || (!foldsTools && (isError || (isOpen && hasContent)));
  const summary = (
    <>
      <b>{name}</b>
      <span className="clipped muted">{hint?.slice(0, 200)}</span>
      <span className="spacer" />
      {durationMs !== undefined && <span className="muted">{formatDuration(durationMs)}</span>}
      <Outcome outcome={isOpen ? "Running" : isError ? "Failed" : isDone ? "Done" : "Not finished"} />
    </>
  );
  return (
    <div className="stack">
      <Fold className={foldsTools ? "aside" : "card"} summary={summary} opens={opens}>
        {typeof diff !== "string" && (
          <CodeBlock code={pretty(input).slice(0, 20_000)} language="json" label="Arguments" />
        )}
        <ToolResult output={output} isError={isError} />
      </Fold>
      <EmittedUi specs={ui} />
      {showsFiles && typeof displayUrl === "string" && (
        <div>
          <AttachedFile name={String(fileName ?? "File")} mimeType={String(mimeType)} url={displayUrl} />
        </div>
      )}
    </div>
  );
}

export function ToolResult({ output, isError }: { output?: ToolOutput; isError?: boolean }) {
  const { diff } = Object(output?.details);
  if (typeof diff === "string") return <Diff diff={diff} />;
  const parts = Array.isArray(output?.content) ? output.content : [];
  return <Parts parts={parts} text={(text) => <Output text={text} tone={isError ? "danger" : undefined} />} />;
}

export function ShellCard({
  item: { command, output, exitCode, cancelled, isPrivate, isOpen },
}: {
  item: ItemOf<"shell">;
}) {
  const summary = (
    <>
      <code className="clipped">$ {command}</code>
      <span className="spacer" />
      {isPrivate && <span className="muted">hidden from the model</span>}
      {!!exitCode && <span className="muted">exit {exitCode}</span>}
      <Outcome outcome={isOpen ? "Running" : cancelled ? "Not finished" : exitCode ? "Failed" : "Done"} />
    </>
  );
  return (
    <Fold className="card" summary={summary} opens={output !== ""}>
      <Output text={output} />
    </Fold>
  );
}

const OUTCOMES = {
  Running: [LoaderCircle, "muted"],
  Done: [Check, "success"],
  Failed: [CircleAlert, "danger"],
  "Not finished": [CircleSlash, "muted"],
} as const;

function Outcome({ outcome }: { outcome: keyof typeof OUTCOMES }) {
  const [Icon, tone] = OUTCOMES[outcome];
  return (
    <Icon
      size={15}
      role="img"
      aria-label={outcome}
      data-tone={tone}
      className={outcome === "Running" ? "spin" : undefined}
    />
  );
}
