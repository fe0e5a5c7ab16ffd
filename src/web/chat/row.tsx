import { GitBranch } from "lucide-react";
import { lazy, memo, Suspense } from "react";
import { Lines } from "../content/code.tsx";
import { Markdown } from "../content/markdown.tsx";
import { Parts } from "../content/parts.tsx";
import type { Item, ItemOf } from "../session/items.ts";
import { useSession } from "../session/session.ts";
import { plainText, SigilScope } from "../sigils/sigil.tsx";
import { Boundary } from "../ui/boundary.tsx";
import { Button, CopyButton, IconButton } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { ShellCard, ToolCard } from "./tool-card.tsx";

const TriggerCard = lazy(() => import("../cards/card.tsx"));

interface RowProps {
  item: Item;
  isLast: boolean;
  /** Neither the agent nor the user has said anything since. */
  isLatest: boolean;
  onFork(item: ItemOf<"user">): void;
  rowKey: number;
  onUse(rowKey: number): void;
}

export const Row = memo((props: RowProps) => (
  <div className={`row ${props.item.kind}-row`} onClickCapture={() => props.onUse(props.rowKey)}>
    <Boundary>
      <SigilScope value={scopeOf(props)}>
        <Content {...props} />
      </SigilScope>
    </Boundary>
  </div>
));

function scopeOf({ item, isLatest }: RowProps) {
  if ("isOpen" in item && item.isOpen) return "streaming";
  return isLatest && item.kind === "text" ? "latest" : "earlier";
}

function Content({ item, isLast, onFork }: RowProps) {
  const session = useSession();
  switch (item.kind) {
    case "user":
      return (
        <>
          {item.sender && <small className="sender muted">{item.sender}</small>}
          <div className="bubble">
            <Parts
              parts={item.parts}
              text={(text) => (
                <div className="literal">
                  <Lines text={text} />
                </div>
              )}
            />
          </div>
          <div className="row-actions">
            <CopyButton label="Copy message" text={item.parts.map(({ text }) => text ?? "").join("")} />
            {item.entryId && <IconButton label="Fork from here" icon={GitBranch} onClick={() => onFork(item)} />}
          </div>
        </>
      );
    case "event":
      if (item.trigger.retry)
        return <p className="muted">The agent was reminded of {item.trigger.type}, which it had not finished.</p>;
      return (
        <Suspense fallback={<p className="muted">{item.trigger.type}</p>}>
          <TriggerCard trigger={item.trigger} />
        </Suspense>
      );
    case "text":
      return (
        <>
          <Markdown text={item.text} />
          <div className="row-actions">
            {!item.isOpen && <CopyButton label="Copy reply" text={() => plainText(item.text)} />}
          </div>
        </>
      );
    case "reasoning":
      return (
        <Fold className="aside" summary={item.isOpen ? "Thinking…" : "Thought"}>
          <Markdown text={item.text} />
        </Fold>
      );
    case "summary":
      return (
        <Fold className="aside" summary="What came before was summarised for the model">
          <Markdown text={item.text} />
        </Fold>
      );
    case "tool":
      return <ToolCard item={item} />;
    case "shell":
      return <ShellCard item={item} />;
    case "custom":
      return (
        <figure className="emitted">
          <figcaption>{item.title}</figcaption>
          <Parts parts={item.parts} text={(text) => <Markdown text={text} />} />
        </figure>
      );
    case "stopped":
      return <p className="muted">Stopped.</p>;
    case "error":
      if (!isLast) return <p className="muted">An attempt failed: {item.text}</p>;
      return (
        <div className="notice" data-tone="danger" role="alert">
          <p>
            <b>The model's provider returned an error.</b> {item.text} If it keeps happening, check its key or choose
            another model.
          </p>
          <Button onClick={() => session.act("/messages", { message: "Continue." })}>Try again</Button>
        </div>
      );
  }
}
