import type { FormEvent, Ref } from "react";
import type { UiRequest, UiResponse } from "../../protocol/agent.ts";
import { Button } from "../ui/buttons.tsx";
import { asText, formatDuration } from "../ui/format.ts";
import { Time } from "../ui/time.tsx";

export interface QuestionProps {
  request: UiRequest;
  /** When the host cancels it, in a run that nobody attends. */
  expiresAt?: string;
  onAnswer(response: UiResponse): void;
  ref?: Ref<HTMLFormElement>;
}

export function Question({ request, expiresAt, onAnswer, ref }: QuestionProps) {
  const { id, method, options, timeout } = request;
  const title = asText(request.title);
  const answer = (response: Omit<UiResponse, "id">) => onAnswer({ id, ...response });
  const onSubmit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    answer({ value: String(new FormData(event.currentTarget).get("value")) });
  };
  return (
    <form
      ref={ref}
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
        <Expiry iso={expiresAt} />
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

export function Expiry({ iso }: { iso?: string }) {
  return (
    iso && (
      <span className="muted expiry">
        Unanswered, it is cancelled <Time iso={iso} exact />.
      </span>
    )
  );
}
