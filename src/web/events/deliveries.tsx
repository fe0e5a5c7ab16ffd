import { useState } from "react";
import type { Delivery } from "../../protocol/events.ts";
import { post } from "../api.ts";
import type { Happening } from "../cards/lifecycle.ts";
import { act, useLive } from "../shell/live.ts";
import { SessionLink } from "../shell/session-link.tsx";
import { Button } from "../ui/buttons.tsx";
import { Time } from "../ui/time.tsx";
import { AnswerForm } from "./answer.tsx";
import { Listing } from "./frame.tsx";

const PAGE = 20;
const MOST = 10_000;
const TONES = {
  pending: "muted",
  delivered: "primary",
  handled: "success",
  responded: "success",
  failed: "danger",
  escalated: "warning",
  expired: "warning",
} satisfies Record<Delivery["status"], string>;

/** The deliveries of the event or route at `path`. */
export function Deliveries({ path, event, empty }: { path: string; event?: Happening; empty: string }) {
  const [limit, setLimit] = useState(PAGE);
  const { data, error } = useLive<{ deliveries: Delivery[] }>(`${path}/deliveries`, { limit });
  return (
    <>
      <Listing error={error} empty={empty}>
        {data?.deliveries.map((delivery) => (
          <DeliveryRow key={delivery.deliveryId} delivery={delivery} event={event} />
        ))}
      </Listing>
      {data?.deliveries.length === limit && limit < MOST && (
        <div>
          <Button onClick={() => setLimit(Math.min(2 * limit, MOST))}>Earlier deliveries</Button>
        </div>
      )}
    </>
  );
}

export function RetryButton({ delivery: { deliveryId } }: { delivery: Delivery }) {
  return <Button onClick={() => act(post(`/api/deliveries/${deliveryId}/retry`))}>Retry</Button>;
}

function DeliveryRow({ delivery, event }: { delivery: Delivery; event?: Happening }) {
  const { status, outcome, queued, sessionId, createdAt, error, retryAt, result, response, respondable } = delivery;
  return (
    <li className="delivery stack">
      <div className="heading">
        <span className="badge" data-tone={TONES[status]}>
          {status}
        </span>
        <span className="clipped source">
          <SessionLink id={sessionId} />
        </span>
        <span className="muted">
          {queued && "waits for a free place · "}
          {outcome && `turn ${outcome} · `}
          <Time iso={createdAt} />
        </span>
        {status === "failed" && <RetryButton delivery={delivery} />}
      </div>
      {error && <p className="error-text literal">{error}</p>}
      {retryAt && (
        <p className="muted">
          Next attempt <Time iso={retryAt} />
        </p>
      )}
      {result && <p className="literal">{result}</p>}
      {response && (
        <p className="literal">
          <b>Answered{response.action && ` (${response.action})`}:</b> {response.text}
        </p>
      )}
      {/* A route's history lacks the event, and nobody should answer what they cannot read. */}
      {respondable &&
        (event ? (
          <AnswerForm delivery={delivery} event={event} />
        ) : (
          <p className="muted">It can be answered in the feed.</p>
        ))}
    </li>
  );
}
