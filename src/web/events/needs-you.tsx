import type { AttentionItem } from "../../protocol/events.ts";
import { post, sessionPath } from "../api.ts";
import { EventCard } from "../cards/card.tsx";
import { DialogForm } from "../chat/dialogs.tsx";
import { act, useLive } from "../shell/live.ts";
import { SessionLink } from "../shell/session-link.tsx";
import { Boundary } from "../ui/boundary.tsx";
import { Button } from "../ui/buttons.tsx";
import { Time } from "../ui/time.tsx";
import { AnswerForm } from "./answer.tsx";
import { RetryButton } from "./deliveries.tsx";
import { Frame, Listing } from "./frame.tsx";

const KINDS = {
  dialog: ["Dialog", "primary"],
  escalation: ["Escalation", "warning"],
  failed: ["Failed delivery", "danger"],
};

export default function NeedsYouPage() {
  const { data, error } = useLive<{ items: AttentionItem[] }>("/api/needs-you", {});
  return (
    <Frame title="Needs you">
      <Listing
        error={error}
        empty="Nothing needs you. Open dialogs, escalations and failed deliveries of all sessions gather here."
      >
        {data?.items.map((item) => (
          <li key={`${item.sessionId} ${item.id}`} className="need stack">
            <div className="heading">
              <span className="badge" data-tone={KINDS[item.kind][1]}>
                {KINDS[item.kind][0]}
              </span>
              <span className="clipped source">
                <SessionLink id={item.sessionId} name={item.sessionName} />
              </span>
              <span className="muted">
                <Time iso={item.since} />
              </span>
              {item.kind !== "dialog" && (
                <Button kind="quiet" onClick={() => act(post(`/api/deliveries/${item.id}/dismiss`))}>
                  Dismiss
                </Button>
              )}
            </div>
            <Boundary>
              <Need item={item} />
            </Boundary>
          </li>
        ))}
      </Listing>
    </Frame>
  );
}

function Need({ item }: { item: AttentionItem }) {
  if (item.kind === "dialog") {
    return (
      <DialogForm
        request={item.request}
        expiresAt={item.expiresAt}
        onAnswer={(response) => act(post(`${sessionPath(item.sessionId)}/ui-response`, response))}
      />
    );
  }
  const { kind, event, delivery } = item;
  return (
    <EventCard event={event}>
      {kind === "escalation" ? (
        <AnswerForm delivery={delivery} event={event} />
      ) : (
        <div className="notice" data-tone="danger">
          <p>{delivery.error ?? "The delivery failed."}</p>
          <RetryButton delivery={delivery} />
        </div>
      )}
    </EventCard>
  );
}
