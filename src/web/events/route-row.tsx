import { useState } from "react";
import type { EventRoute, Filter } from "../../protocol/events.ts";
import { post } from "../api.ts";
import { act } from "../shell/live.ts";
import { SessionLink } from "../shell/session-link.tsx";
import { Button } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { asText } from "../ui/format.ts";
import { Time } from "../ui/time.tsx";
import { toast } from "../ui/toasts.tsx";
import { Deliveries } from "./deliveries.tsx";
import { Flags, Manage } from "./manage.tsx";
import { templateOf } from "./route-input.ts";
import { TestEvent } from "./test-event.tsx";
import { isScheduleType } from "./types.tsx";

export function RouteRow({ route, noun, onEdit }: { route: EventRoute; noun: string; onEdit(): void }) {
  const { routeId, eventType, name, target, origin, disabled = false, nextRunAt, filters = [], filterMode } = route;
  const [isTesting, setTesting] = useState(false);
  const [hasRun, setRun] = useState(false);
  const path = `/api/routes/${encodeURIComponent(routeId)}`;
  const isSchedule = isScheduleType(eventType);
  const { label, message, ...timing } = route.params ?? {};
  const params = Object.entries((isSchedule ? timing : route.params) ?? {});
  const title = (isSchedule && asText(label)) || name;
  const instruction = templateOf(route) ?? (isSchedule ? asText(message) : "");
  const runNow = async () => {
    await post(`${path}/run`);
    toast("It has fired. Its next run is unchanged.");
    setRun(true);
  };
  const facts = {
    "Next run": nextRunAt && !disabled && <Time iso={nextRunAt} exact />,
    To: target.kind === "spawn" ? "A new session each time" : <SessionLink id={target.sessionId} />,
    [isSchedule ? "When" : "Params"]: params.map(([key, value]) => `${key} ${asText(value)}`).join(", "),
    If: filters.map(describeFilter).join(` ${filterMode ?? "and"} `),
    Instruction: instruction,
  };
  return (
    <li className="entry stack">
      <div className="heading">
        <b>{title ?? eventType}</b>
        {title && <span className="muted">{eventType}</span>}
        <Flags isEnabled={!disabled} isDeclared={origin === "config"} />
        <div className="actions spacer">
          <Button disabled={disabled} onClick={() => (isSchedule ? act(runNow()) : setTesting(true))}>
            {isSchedule ? "Run now" : "Send a test event"}
          </Button>
          {origin !== "config" && (
            <>
              <Button kind="quiet" onClick={onEdit}>
                Edit
              </Button>
              <Manage noun={noun} path={path} isEnabled={!disabled} toggle={{ disabled: !disabled }}>
                It delivers nothing more. Its past events stay in the feed.
              </Manage>
            </>
          )}
        </div>
      </div>
      <dl className="key-values">
        {Object.entries(facts).map(
          ([term, fact]) =>
            fact && (
              <div key={term}>
                <dt>{term}</dt>
                <dd className="literal brief">{fact}</dd>
              </div>
            ),
        )}
      </dl>
      <Fold className="nested" summary="History" opens={hasRun}>
        <Deliveries path={path} empty="It has delivered nothing yet." />
      </Fold>
      {isTesting && <TestEvent route={route} onSent={() => setRun(true)} onClose={() => setTesting(false)} />}
    </li>
  );
}

function describeFilter({ field, op, value }: Filter): string {
  return `${field} ${op === "contains" ? op : "is"} ${Array.isArray(value) ? "any of " : ""}${JSON.stringify(value)}`;
}
