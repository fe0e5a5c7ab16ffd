import { type DragEvent, useRef, useState } from "react";
import { Composer } from "../composer/composer.tsx";
import { useSession, useView } from "../session/session.ts";
import { Conversation, type ConversationHandle } from "./conversation.tsx";
import { Dialogs } from "./dialogs.tsx";
import { Notices } from "./notices.tsx";

export function Chat({ agentName }: { agentName: string }) {
  const { draft } = useSession();
  const conversation = useRef<ConversationHandle>(null);
  const [isDropping, setDropping] = useState(false);
  const onDrag = (event: DragEvent) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDropping(event.type === "dragover");
    if (event.type === "drop") draft.attach(event.dataTransfer.files);
  };
  return (
    <main
      className="chat"
      data-dropping={isDropping || undefined}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <Conversation ref={conversation} agentName={agentName} />
      <div className="dock column">
        <Notices />
        <Dialogs />
        <Widgets isBelow={false} />
        <Composer onSent={() => conversation.current?.follow()} />
        <Widgets isBelow />
        <Statuses />
      </div>
    </main>
  );
}

function Widgets({ isBelow }: { isBelow: boolean }) {
  return Object.entries(useView((view) => view.widgets)).map(
    ([key, widget]) =>
      widget?.isBelow === isBelow && (
        <pre key={key} className="widget">
          {widget.lines.join("\n")}
        </pre>
      ),
  );
}

function Statuses() {
  const statuses = Object.entries(useView((view) => view.statuses)).filter(([, text]) => text);
  return (
    statuses.length > 0 && (
      <p className="statuses">
        {statuses.map(([key, text]) => (
          <span key={key}>{text}</span>
        ))}
      </p>
    )
  );
}
