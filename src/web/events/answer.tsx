import { useState } from "react";
import type { Answer, Delivery } from "../../protocol/events.ts";
import { post } from "../api.ts";
import { type Happening, lifecycleOf, originalOf } from "../cards/lifecycle.ts";
import { act } from "../shell/live.ts";
import { Button } from "../ui/buttons.tsx";

const LABELS = new Map([
  ["approve", "Approve"],
  ["edit", "Ask for changes"],
  ["cancel", "Reject"],
  ["ack", "Acknowledge"],
  ["followUp", "Follow up"],
]);
const NEED_WORDS = ["edit", "followUp"];
/** Of the default actions, those that mean something to each kind of asker. */
const FITTING: Record<string, string[]> = {
  question: [],
  plan: ["approve", "edit", "cancel"],
  complete: ["ack", "followUp"],
};

export function AnswerForm({
  delivery: { deliveryId, actions = [] },
  event,
}: {
  delivery: Delivery;
  event: Happening;
}) {
  const [text, setText] = useState("");
  const [isBusy, setBusy] = useState(false);
  const asked = lifecycleOf(originalOf(event));
  const questions = asked?.kind === "question" ? asked.questions : [];
  const offered = actions.filter(
    (action) => !LABELS.has(action) || (FITTING[asked?.kind ?? ""]?.includes(action) ?? true),
  );
  const isOneClick = questions.length === 1 && questions[0]?.isSingle;
  const options = [...new Set(questions.flatMap((question) => question.options))].filter((option) => option.trim());
  const hasText = text.trim() !== "";

  async function answer(body: Answer): Promise<void> {
    setBusy(true);
    await act(post(`/api/deliveries/${deliveryId}/response`, body));
    setBusy(false);
  }
  const choose = (option: string) => (isOneClick ? answer({ response: option }) : setText(`${text}\n${option}`.trim()));

  return (
    <fieldset className="answer stack" aria-label="Answer" disabled={isBusy}>
      {options.length > 0 && (
        <div className="actions start">
          {options.map((option) => (
            <Button key={option} onClick={() => choose(option)}>
              {!isOneClick && "+ "}
              {option.slice(0, 200)}
            </Button>
          ))}
        </div>
      )}
      <textarea
        aria-label="Your answer"
        placeholder={isOneClick && options.length > 0 ? "Or answer in your own words" : "Your answer"}
        rows={2}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <div className="actions">
        {offered.map((action) => (
          <Button
            key={action}
            kind={action === "approve" ? "primary" : "plain"}
            disabled={NEED_WORDS.includes(action) && !hasText}
            onClick={() => answer({ action, response: hasText ? text : action })}
          >
            {LABELS.get(action) ?? action}
          </Button>
        ))}
        {(offered.length === 0 || questions.length > 0) && (
          <Button kind="primary" disabled={!hasText} onClick={() => answer({ response: text })}>
            Send answer
          </Button>
        )}
      </div>
    </fieldset>
  );
}
