import { useEffect, useRef } from "react";
import type { UiRequest } from "../../protocol/agent.ts";
import type { AttentionItem } from "../../protocol/events.ts";
import { get } from "../api.ts";
import { useSession, useView } from "../session/session.ts";
import { useLoad } from "../ui/use-load.ts";
import { ApprovalForm } from "./approval.tsx";
import { Question, type QuestionProps } from "./question.tsx";

/** An extension's question. It is not modal, so the conversation that it is about stays readable. */
export function Dialogs() {
  const request = useView(({ dialogs }) => dialogs[0]);
  const more = useView(({ dialogs }) => dialogs.length - 1);
  return (
    <>
      {request && <Dialog key={request.id} request={request} />}
      {more > 0 && (
        <p className="statuses" role="status">
          {more} more waiting after this
        </p>
      )}
    </>
  );
}

export function DialogForm(props: QuestionProps) {
  return props.request.method === "approval" ? <ApprovalForm {...props} /> : <Question {...props} />;
}

function Dialog({ request }: { request: UiRequest }) {
  const session = useSession();
  const card = useRef<HTMLFormElement>(null);
  const { data } = useLoad(0, (signal) => get<{ items: AttentionItem[] }>("/api/needs-you", {}, signal));
  const waiting = data?.items.find(({ id }) => id === request.id);

  // Never a button, and never in mid-sentence: the Enter meant for a message must not approve a command.
  useEffect(() => {
    const form = card.current;
    // Nor a field of an approval, which stray keys would change.
    const field = form?.querySelector<HTMLElement>(":scope > :is(input, textarea)");
    if (!session.draft.store.getState().text) (field ?? form)?.focus();
    return () => {
      if (document.activeElement === document.body) document.getElementById("message")?.focus();
    };
  }, [session]);

  return (
    <DialogForm
      ref={card}
      request={request}
      expiresAt={waiting?.kind === "dialog" ? waiting.expiresAt : undefined}
      onAnswer={(response) => session.act("/ui-response", response)}
    />
  );
}
