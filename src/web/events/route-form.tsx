import { useState } from "react";
import type { EventRoute, TriggerDef } from "../../protocol/events.ts";
import { post, put } from "../api.ts";
import { navigate } from "../router.ts";
import { refreshList } from "../shell/layout.ts";
import { FormModal } from "../ui/modal.tsx";
import { Field, Options } from "./field.tsx";
import { FilterFields } from "./filter-fields.tsx";
import { ParamFields } from "./params.tsx";
import { routeInputOf, templateOf } from "./route-input.ts";
import { TargetFields } from "./target-fields.tsx";
import { isScheduleType, TypeInput } from "./types.tsx";

interface RouteFormProps {
  /** Absent for a new one. */
  route?: EventRoute;
  noun: "route" | "schedule";
  defs: TriggerDef[];
  onClose(): void;
}

export function RouteForm({ route, noun, defs, onClose }: RouteFormProps) {
  const [type, setType] = useState(route?.eventType ?? (noun === "schedule" ? "time:cron" : ""));
  const def = defs.find((one) => one.type === type);
  const isSchedule = isScheduleType(type);
  const template = route && templateOf(route);
  const kinds = defs.filter((one) => isScheduleType(one.type)).map((one) => [one.type, one.label]);

  async function save(fields: Record<string, string>): Promise<void> {
    const input = routeInputOf(fields, def, route);
    await (route ? put(`/api/routes/${encodeURIComponent(route.routeId)}`, input) : post("/api/routes", input));
    refreshList();
    if (isSchedule && noun === "route") navigate("/events/schedules");
  }

  return (
    <FormModal title={`${route ? "Edit" : "New"} ${noun}`} action="Save" onClose={onClose} onSubmit={save}>
      <Field name="eventType" label={noun === "schedule" ? "Kind" : "Event type"} hint={def?.description}>
        {(props) =>
          noun === "schedule" ? (
            <select {...props} value={type} onChange={({ target }) => setType(target.value)}>
              <Options of={Object.fromEntries(kinds)} />
            </select>
          ) : (
            <TypeInput
              {...props}
              defs={defs}
              required
              placeholder="orders:created"
              value={type}
              onChange={({ target }) => setType(target.value)}
            />
          )
        }
      </Field>
      <ParamFields def={def} values={isSchedule || type === route?.eventType ? route?.params : undefined} />
      {(!isSchedule || !!route?.filters?.length) && <FilterFields route={route} />}
      {(!isSchedule || template) && (
        <Field
          name="promptTemplate"
          label="Instruction"
          hint="What the agent is to do. {{issue.title}} quotes that field of the payload"
        >
          {(props) => <textarea {...props} rows={3} defaultValue={template} />}
        </Field>
      )}
      <TargetFields target={route?.target} isSchedule={isSchedule} />
      <Field name="deliverAs" label="If the agent is at work">
        {(props) => (
          <select {...props} defaultValue={route?.deliverAs}>
            <Options of={{ followUp: "Wait for its turn to end", steer: "Steer its turn" }} />
          </select>
        )}
      </Field>
    </FormModal>
  );
}
