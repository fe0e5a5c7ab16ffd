import { useContext, useState } from "react";
import { THINKING_LEVELS } from "../../protocol/constants.ts";
import type { RouteTarget, SpawnSpec } from "../../protocol/events.ts";
import { KnownSessions } from "../shell/session-link.tsx";
import { titleOf } from "../shell/sidebar.tsx";
import { Field, Options } from "./field.tsx";

const OFFLINE = { wait: "Wait for it", wake: "Resume it", fail: "Fail" };

export function TargetFields({ target, isSchedule }: { target?: RouteTarget; isSchedule: boolean }) {
  const [kind, setKind] = useState<string>(target?.kind ?? "session");
  return (
    <>
      <Field name="target.kind" label="Send to">
        {(props) => (
          <select {...props} value={kind} onChange={(event) => setKind(event.target.value)}>
            <Options of={{ session: "An existing session", spawn: "A new session each time" }} />
          </select>
        )}
      </Field>
      {kind === "session" ? (
        <SessionFields target={target?.kind === "session" ? target : undefined} isSchedule={isSchedule} />
      ) : (
        <SpawnFields spec={target?.kind === "spawn" ? target.spec : {}} />
      )}
    </>
  );
}

function SessionFields({ target, isSchedule }: { target?: RouteTarget & { kind: "session" }; isSchedule: boolean }) {
  const known = useContext(KnownSessions).map((one) => [
    one.sessionId,
    `${titleOf(one)} (${one.sessionId.slice(0, 8)})`,
  ]);
  const [id, setId] = useState(target?.sessionId ?? "default");
  const sessions = {
    [id]: id,
    default: "The default session",
    ...Object.fromEntries(known),
    "": "Another, by its id…",
  };
  return (
    <div className="pair">
      <Field key={id && "chosen"} name="target.sessionId" label="Session">
        {(props) =>
          id ? (
            <select {...props} value={id} onChange={(event) => setId(event.target.value)}>
              <Options of={sessions} />
            </select>
          ) : (
            // biome-ignore lint/a11y/noAutofocus: it takes the place of the dropdown, which had the focus
            <input {...props} required autoFocus placeholder="Its id, or default" />
          )
        }
      </Field>
      <Field key={String(isSchedule)} name="target.offlinePolicy" label="If it is stopped">
        {(props) => (
          <select {...props} defaultValue={target?.offlinePolicy ?? ((target?.wake ?? isSchedule) ? "wake" : "wait")}>
            <Options of={OFFLINE} />
          </select>
        )}
      </Field>
    </div>
  );
}

function SpawnFields({ spec: { cwd, model, effort, concurrency, autoClose = true } }: { spec: SpawnSpec }) {
  return (
    <>
      <div className="pair">
        <Field name="target.spec.cwd" label="Working folder">
          {(props) => <input {...props} defaultValue={cwd} placeholder="The agent's own" autoCapitalize="off" />}
        </Field>
        <Field name="target.spec.concurrency" label="Sessions at once">
          {(props) => <input {...props} type="number" defaultValue={concurrency} placeholder="4" />}
        </Field>
        <Field name="target.spec.model" label="Model">
          {(props) => (
            <input
              {...props}
              defaultValue={model && `${model.provider}/${model.id}`}
              placeholder="provider/model"
              autoCapitalize="off"
            />
          )}
        </Field>
        <Field name="target.spec.effort" label="Thinking">
          {(props) => (
            <select {...props} defaultValue={effort}>
              <Options
                of={{ "": "The agent's own", ...Object.fromEntries(THINKING_LEVELS.map((one) => [one, one])) }}
              />
            </select>
          )}
        </Field>
      </div>
      <label className="check">
        <input type="checkbox" name="target.spec.autoClose" defaultChecked={autoClose} /> Stop each session when it has
        finished
      </label>
    </>
  );
}
