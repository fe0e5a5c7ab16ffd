import { useEffect, useRef } from "react";
import type { UiRequest } from "../../protocol/agent.ts";
import { useSession, useView } from "../session/session.ts";
import { useAttention } from "../shell/attention.ts";
import { Question } from "./question.tsx";

/** An extension's question. It is not modal, so the conversation that it is about stays readable. */
export function Dialogs() {
  const request = useView(({ dialogs }) => dialogs[0]);
  return request && <Dialog key={request.id} request={request} />;
}

function Dialog({ request }: { request: UiRequest }) {
  const session = useSession();
  const card = useRef<HTMLFormElement>(null);
  const waiting = useAttention(({ items }) => items?.find(({ id }) => id === request.id));

  // Never a button, and never in mid-sentence: the Enter meant for a message must not approve a command.
  useEffect(() => {
    const form = card.current;
    if (!session.draft.store.getState().text) (form?.querySelector<HTMLElement>("input, textarea") ?? form)?.focus();
    return () => {
      if (document.activeElement === document.body) document.getElementById("message")?.focus();
    };
  }, [session]);

  return (
    <Question
      ref={card}
      request={request}
      expiresAt={waiting?.kind === "dialog" ? waiting.expiresAt : undefined}
      onAnswer={(response) => session.act("/ui-response", response)}
    />
  );
}
