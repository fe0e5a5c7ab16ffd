import { useState } from "react";
import type { EventRoute } from "../../protocol/events.ts";
import { useLive } from "../shell/live.ts";
import { Button } from "../ui/buttons.tsx";
import { Listing } from "./frame.tsx";
import { RouteForm } from "./route-form.tsx";
import { RouteRow } from "./route-row.tsx";
import { isScheduleType, TypeFilter, useTriggerDefs } from "./types.tsx";

const PAGE = 50;
const EMPTY = {
  route: "No routes. A route sends events of one type to a session, or starts a session for each.",
  schedule: "No schedules. A schedule gives an agent work after a delay, at a time, or again and again.",
};

/** A schedule is a route of one of the time types, so the two tabs are one list. */
export function Routes({ noun }: { noun: "route" | "schedule" }) {
  const isSchedules = noun === "schedule";
  const [eventType, setType] = useState<string>();
  const [limit, setLimit] = useState(PAGE);
  const [editing, setEditing] = useState<{ route?: EventRoute }>();
  const { data: defs, error: defsError } = useTriggerDefs();
  const query = { schedules: String(isSchedules), eventType, limit };
  const { data, error } = useLive<{ routes: EventRoute[] }>("/api/routes", query, 10_000);
  const offered = defs?.filter(({ type }) => isScheduleType(type) === isSchedules);
  return (
    <>
      <div className="toolbar">
        {isSchedules ? <span className="spacer" /> : <TypeFilter defs={offered} onChange={setType} />}
        <Button kind="primary" onClick={() => setEditing({})}>
          New {noun}
        </Button>
      </div>
      <Listing error={error ?? defsError} empty={eventType ? `No route takes ${eventType}.` : EMPTY[noun]}>
        {data?.routes.toReversed().map((route) => (
          <RouteRow key={route.routeId} route={route} noun={noun} onEdit={() => setEditing({ route })} />
        ))}
      </Listing>
      {data?.routes.length === limit && (
        <div>
          <Button onClick={() => setLimit(limit + PAGE)}>Show more</Button>
        </div>
      )}
      {editing && defs && (
        <RouteForm route={editing.route} noun={noun} defs={defs} onClose={() => setEditing(undefined)} />
      )}
    </>
  );
}
