import { type FormEvent, useEffect, useRef } from "react";
import type { UiRequest, UiResponse } from "../../protocol/agent.ts";
import { useSession, useView } from "../session/session.ts";
import { Button } from "../ui/buttons.tsx";
import { asText, formatDuration } from "../ui/format.ts";

/** An extension's question. It is not modal, so the conversation that it is about stays readable. */
export function Dialogs() {
  const request = useView(({ dialogs }) => dialogs[0]);
  return request && <Question key={request.id} request={request} />;
}

function Question({ request }: { request: UiRequest }) {
  const session = useSession();
  const card = useRef<HTMLFormElement>(null);
  const { id, method, options, timeout } = request;
  const title = asText(request.title);
  const answer = (response: Omit<UiResponse, "id">) => session.act("/ui-response", { id, ...response });

  // Never a button, and never in mid-sentence: the Enter meant for a message must not approve a command.
  useEffect(() => {
    const form = card.current;
    if (!session.draft.store.getState().text) (form?.querySelector<HTMLElement>("input, textarea") ?? form)?.focus();
    return () => {
      if (document.activeElement === document.body) document.getElementById("message")?.focus();
    };
  }, [session]);

  const onSubmit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    answer({ value: String(new FormData(event.currentTarget).get("value")) });
  };
  return (
    <form
      ref={card}
      className="question stack"
      role="alertdialog"
      aria-label={title || "Question"}
      tabIndex={-1}
      onSubmit={onSubmit}
      onKeyDown={({ key }) => key === "Escape" && answer({ cancelled: true })}
    >
      <div className="question-text">
        <p className="literal">
          <b>{title}</b>
        </p>
        {method === "confirm" && <p className="literal">{asText(request.message)}</p>}
      </div>
      {method === "input" && (
        <input name="value" aria-label={title} placeholder={asText(request.placeholder)} autoComplete="off" />
      )}
      {method === "editor" && (
        <textarea name="value" aria-label={title} rows={6} defaultValue={asText(request.prefill)} />
      )}
      <div className="actions">
        {typeof timeout === "number" && (
          <span className="muted spacer">Closes by itself {formatDuration(timeout)} after it was asked.</span>
        )}
        {Array.isArray(options) &&
          options.map(asText).map((value) => (
            <Button key={value} onClick={() => answer({ value })}>
              {value}
            </Button>
          ))}
        {method === "confirm" ? (
          <>
            <Button onClick={() => answer({ confirmed: false })}>No</Button>
            <Button kind="primary" onClick={() => answer({ confirmed: true })}>
              Yes
            </Button>
          </>
        ) : (
          <Button kind="quiet" onClick={() => answer({ cancelled: true })}>
            Cancel
          </Button>
        )}
        {(method === "input" || method === "editor") && (
          <Button kind="primary" type="submit">
            Submit
          </Button>
        )}
      </div>
    </form>
  );
}
