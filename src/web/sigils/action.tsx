import { useState } from "react";
import type { Sigil } from "../../protocol/sigils.ts";
import { useSession, useView } from "../session/session.ts";
import { Button } from "../ui/buttons.tsx";
import { toastError } from "../ui/toasts.tsx";
import { repliesOf } from "./built-in.ts";

/** The host would run such a message as a command, and the model must not get one run by labelling a button. */
const COMMAND = /^[!/]/;

/** Controls that answer the agent. A button sends its own label, and the box sends what is in it. */
export function Action({ sigil, isLatest }: { sigil: Sigil; isLatest: boolean }) {
  const session = useSession();
  const isBusy = useView(({ snapshot }) => !!snapshot?.busy);
  const [text, setText] = useState("");
  const [isSent, setSent] = useState(false);
  const replies = repliesOf(sigil);
  if (!replies) return sigil.raw;

  const { question, placeholder } = sigil.params;
  const isOff = !isLatest || isBusy || isSent;
  const send = (message: string) => {
    if (!message) return;
    setSent(true);
    session.post("/messages", { message, streamingBehavior: "followUp" }).catch((error) => {
      setSent(false);
      toastError(error);
    });
  };
  return (
    // biome-ignore lint/a11y/useSemanticElements: a fieldset may not be inside a paragraph
    <span className="sigil-action" role="group" aria-label={question ?? "Reply"}>
      {question && <span>{question}</span>}
      {replies.map((reply) => (
        <Button key={reply} disabled={isOff || COMMAND.test(reply)} onClick={() => send(reply)}>
          {reply}
        </Button>
      ))}
      {replies.length === 0 && (
        <>
          <input
            aria-label={question ?? "Reply"}
            placeholder={placeholder}
            disabled={isOff}
            value={text}
            onChange={({ target }) => setText(target.value)}
            onKeyDown={({ key, nativeEvent }) => key === "Enter" && !nativeEvent.isComposing && send(text.trim())}
          />
          <Button disabled={isOff || !text.trim()} onClick={() => send(text.trim())}>
            Reply
          </Button>
        </>
      )}
    </span>
  );
}
