import { ArrowUp, FileText, Paperclip, Square, X } from "lucide-react";
import { useRef } from "react";
import { useStore } from "zustand";
import type { Queue } from "../../protocol/agent.ts";
import { MARKER } from "../../protocol/markers.ts";
import { withBase } from "../base-path.ts";
import { useLook } from "../services/mode.ts";
import { type Session, useSession, useView } from "../session/session.ts";
import { Button, IconButton } from "../ui/buttons.tsx";
import { toast, toastError } from "../ui/toasts.tsx";
import type { DraftFile } from "./draft.ts";
import { Input } from "./input.tsx";
import { ModelPicker, ThinkingPicker, UsageMenu } from "./pickers.tsx";

export function Composer({ onSent }: { onSent(): void }) {
  const session = useSession();
  const { draft } = session;
  const files = useStore(draft.store, (contents) => contents.files);
  const hasText = useStore(draft.store, ({ text }) => text.trim() !== "");
  const isBusy = useView(({ snapshot, dialogs }) => !!snapshot?.busy || dialogs.length > 0);
  const { placeholder = "Message, / command or @ file" } = useLook();
  const picker = useRef<HTMLInputElement>(null);
  const canSend = hasText || files.length > 0;

  function send(steers: boolean): void {
    const { text, files: attached } = draft.store.getState();
    const unfinished = attached.find(({ uploaded }) => !uploaded);
    if (unfinished) {
      toast(
        unfinished.error
          ? `Remove ${unfinished.name} first: it did not upload.`
          : `${unfinished.name} is still uploading.`,
        "warning",
      );
    } else if (text.trim() || attached.length > 0) {
      const streamingBehavior = steers ? "steer" : "followUp";
      draft
        .submit((message, attachmentIds) =>
          session.post("/messages", { message: message.trimEnd(), attachmentIds, streamingBehavior }),
        )
        .catch(toastError);
      onSent();
    }
  }

  return (
    <>
      <Waiting />
      <div className="composer">
        {files.length > 0 && (
          <ul className="draft-files" aria-label="Attachments">
            {files.map((file) => (
              <FileChip key={file.key} file={file} onRemove={() => draft.detach(file.key)} />
            ))}
          </ul>
        )}
        <Input placeholder={isBusy ? "Queue a message, or steer" : placeholder} onSend={send} />
        <div className="composer-bar">
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              draft.attach(target.files ?? []);
              target.value = "";
            }}
          />
          <IconButton label="Attach files" icon={Paperclip} onClick={() => picker.current?.click()} />
          <ModelPicker />
          <ThinkingPicker />
          <span className="spacer" />
          <UsageMenu />
          {isBusy && canSend && (
            <Button title="Ctrl+Enter: the agent takes it before its next step" onClick={() => send(true)}>
              Steer
            </Button>
          )}
          {isBusy && (
            <IconButton className="round" label="Stop" icon={Square} onClick={() => stop(session).catch(toastError)} />
          )}
          {(!isBusy || canSend) && (
            <IconButton
              className="round send"
              label={isBusy ? "Queue" : "Send"}
              icon={ArrowUp}
              disabled={!canSend}
              onClick={() => send(false)}
            />
          )}
        </div>
      </div>
    </>
  );
}

/** Waiting messages would start the next turn, so they go back into the box first. */
async function stop(session: Session): Promise<void> {
  await takeBack(session).finally(() => session.post("/abort"));
}

async function takeBack(session: Session): Promise<void> {
  const { steering, followUp } = await session.post<Queue>("/clear_queue");
  await session.draft.restoreSent([...steering, ...followUp].join("\n\n"));
}

const nameInMarker = (marker: string) => marker.slice(marker.indexOf(" name=") + " name=".length, -1);

function Waiting() {
  const session = useSession();
  const { steering, followUp } = useView((view) => view.queue);
  const rows = [...steering.map((text) => ["Steering", text]), ...followUp.map((text) => ["Queued", text])];
  if (rows.length === 0) return null;
  return (
    <section className="waiting" aria-label="Waiting messages">
      <ul>
        {rows.map(([kind, text], at) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: two waiting messages may be the same
          <li key={at}>
            <b>{kind}</b> {text?.replace(MARKER, nameInMarker)}
          </li>
        ))}
      </ul>
      <Button kind="quiet" onClick={() => takeBack(session).catch(toastError)}>
        Take back
      </Button>
    </section>
  );
}

function FileChip({ file: { name, progress, uploaded, error }, onRemove }: { file: DraftFile; onRemove(): void }) {
  return (
    <li className="chip">
      {uploaded?.attachment.mimeType.startsWith("image/") ? (
        <img src={withBase(uploaded.displayUrl)} alt="" />
      ) : (
        <FileText size={16} />
      )}
      <span className="chip-name">{name}</span>
      {error && <span className="error-text">{error}</span>}
      {!uploaded && !error && <progress value={progress} aria-label={`Uploading ${name}`} />}
      <IconButton label={`Remove ${name}`} icon={X} onClick={onRemove} />
    </li>
  );
}
