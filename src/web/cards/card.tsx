import { CircleCheck, CircleHelp, Hand, ListChecks, MessageSquare, Zap } from "lucide-react";
import type { ReactNode } from "react";
import type { Trigger } from "../../protocol/agent.ts";
import { SessionLink } from "../shell/session-link.tsx";
import { EventBody } from "./body.tsx";
import { type Happening, lifecycleOf } from "./lifecycle.ts";
import { LimitedText } from "./payload.tsx";

const ICONS = { note: MessageSquare, complete: CircleCheck, question: CircleHelp, plan: ListChecks, escalation: Hand };

/** An event in a conversation, drawn from its fields and never from the text that the model got. */
export default function TriggerCard({ trigger }: { trigger: Trigger }) {
  const { prompt, responseRequired } = trigger;
  const instruction = prompt && withoutFences(prompt);
  const isSaidAlready = [prompt, instruction].includes(lifecycleOf(trigger)?.text);
  return (
    <EventCard event={trigger} badge={responseRequired && "Response required"}>
      {instruction && !isSaidAlready && (
        <figure className="instruction">
          <figcaption>Instruction</figcaption>
          <LimitedText text={instruction} expands />
        </figure>
      )}
    </EventCard>
  );
}

interface EventCardProps {
  event: Happening & Pick<Trigger, "source">;
  badge?: string;
  children?: ReactNode;
}

export function EventCard({ event, badge, children }: EventCardProps) {
  const found = lifecycleOf(event);
  const Icon = found ? ICONS[found.kind] : Zap;
  const title = found?.title ?? event.type;
  return (
    <article className="event-card stack" aria-label={title}>
      <div className="heading">
        <Icon size={16} data-tone={found?.tone ?? "info"} />
        <b>{title}</b>
        <span className="muted clipped source">
          from <Source source={event.source} />
        </span>
        {badge && (
          <span className="badge" data-tone="warning">
            {badge}
          </span>
        )}
      </div>
      <EventBody event={event} />
      {children}
    </article>
  );
}

export function Source({ source: { kind, id, name } }: Pick<Trigger, "source">) {
  if (kind === "session") return <SessionLink id={id} name={name} />;
  if (kind === "scheduler") return "a schedule";
  if (kind === "api") return name ? `${name} (API)` : "the API";
  return `${kind} ${name ?? id}`;
}

/** The fences around quoted values are for the model. */
function withoutFences(prompt: string): string {
  return prompt.replace(/<data>([^<]*)<\/data>/g, (_, quoted: string) => quoted.replaceAll("&lt;", "<"));
}
