// biome-ignore-all lint/suspicious/noArrayIndexKey: questions, options and steps have only their position
import { type Happening, lifecycleOf, originalOf } from "./lifecycle.ts";
import { LimitedText, Payload } from "./payload.tsx";

/** What an event says, all of it as plain text. */
export function EventBody({ event }: { event: Happening }) {
  const found = lifecycleOf(event);
  if (!found) {
    return (
      <>
        {event.summary && <Headline text={event.summary} />}
        <Payload payload={event.payload} />
      </>
    );
  }
  return (
    <>
      {found.kind === "plan" && <Headline text={found.name} />}
      {found.text && <LimitedText text={found.text} expands />}
      {found.kind === "complete" && found.file && <LimitedText text={`The whole reply is in ${found.file}`} />}
      {found.kind === "plan" && found.steps.length > 0 && (
        <ol>
          {found.steps.map(({ title, description }, at) => (
            <li key={at}>
              <LimitedText text={description ? `${title}: ${description}` : title} expands />
            </li>
          ))}
        </ol>
      )}
      {found.kind === "question" &&
        found.questions.map(({ question, options }, at) => (
          <div key={at}>
            <Headline text={question} />
            <ul className="options">
              {options.map((option, nth) => (
                <li key={nth}>
                  <LimitedText text={option} />
                </li>
              ))}
            </ul>
          </div>
        ))}
      {found.kind === "escalation" && (
        <blockquote className="stack">
          <EventBody event={originalOf(event)} />
        </blockquote>
      )}
    </>
  );
}

function Headline({ text }: { text: string }) {
  return (
    <div className="headline">
      <LimitedText text={text} expands />
    </div>
  );
}
