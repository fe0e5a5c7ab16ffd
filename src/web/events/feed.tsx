import { useState } from "react";
import type { StoredEvent } from "../../protocol/events.ts";
import { get } from "../api.ts";
import { EventBody } from "../cards/body.tsx";
import { Source } from "../cards/card.tsx";
import { useLive } from "../shell/live.ts";
import { Button } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { Time } from "../ui/time.tsx";
import { useLoad } from "../ui/use-load.ts";
import { Deliveries } from "./deliveries.tsx";
import { Listing } from "./frame.tsx";
import { TypeFilter, useTriggerDefs } from "./types.tsx";

const PAGE = 25;

type Found = { events: StoredEvent[] };

export function Feed() {
  const [type, setType] = useState<string>();
  const { data: defs } = useTriggerDefs();
  return (
    <>
      <TypeFilter defs={defs} onChange={setType} />
      <Pages key={type} type={type} />
    </>
  );
}

function Pages({ type }: { type?: string }) {
  const [cursors, setCursors] = useState<string[]>([]);
  // New events would push the one that is being read or answered off the page, so opening one holds the page still.
  const [held, setHeld] = useState<{ newestId?: string }>();
  const before = cursors.at(-1);
  // Payloads may be large, so only the newest event is asked for again and again.
  const newest = useLive<Found>("/api/events", { type, limit: 1 });
  const newestId = newest.data?.events[0]?.eventId;
  const { data, error } = useLoad(before ?? (held ? held.newestId : newestId), (signal) =>
    get<Found>("/api/events", { type, before, limit: PAGE + 1 }, signal),
  );
  const events = data?.events.slice(0, PAGE);
  const olderThan = data && data.events.length > PAGE ? events?.at(-1)?.eventId : undefined;
  const turnTo = (next: string[]) => {
    setCursors(next);
    setHeld(undefined);
  };
  return (
    <>
      {held && !before && newestId !== events?.[0]?.eventId && newestId !== held.newestId && (
        <div>
          <Button onClick={() => turnTo([])}>Show new events</Button>
        </div>
      )}
      <Listing
        error={error ?? newest.error}
        empty={
          type ? `There is no ${type} event.` : "No events yet. Schedules, webhooks, sessions and the API publish them."
        }
      >
        {events?.map((event) => (
          <EventRow key={event.eventId} event={event} onToggle={() => setHeld(held ?? { newestId })} />
        ))}
      </Listing>
      {(before || olderThan) && (
        <div className="actions">
          <Button disabled={!before} onClick={() => turnTo(cursors.slice(0, -1))}>
            Newer
          </Button>
          <Button
            disabled={!olderThan || olderThan === before}
            onClick={() => olderThan && turnTo([...cursors, olderThan])}
          >
            Older
          </Button>
        </div>
      )}
    </>
  );
}

function EventRow({ event, onToggle }: { event: StoredEvent; onToggle(): void }) {
  const { eventId, type, summary, source, ts } = event;
  const line = (
    <>
      <b className="clipped">{type}</b>
      <span className="clipped muted spacer">{summary}</span>
      <span className="muted">
        <Time iso={ts} />
      </span>
    </>
  );
  return (
    <li>
      <Fold className="card" summary={line} onToggle={onToggle}>
        <div className="event-card stack">
          <p className="muted">
            From <Source source={source} />, <Time iso={ts} exact />
          </p>
          <EventBody event={event} />
        </div>
        <h2>Deliveries</h2>
        <Deliveries path={`/api/events/${eventId}`} event={event} empty="No route took it." />
      </Fold>
    </li>
  );
}
