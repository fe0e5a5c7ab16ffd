import { type ComponentProps, useId } from "react";
import type { TriggerDef } from "../../protocol/events.ts";
import { get, sessionPath } from "../api.ts";
import { useLoad } from "../ui/use-load.ts";

export const isScheduleType = (type: string) => type.startsWith("time:");

export function useTriggerDefs() {
  return useLoad(0, async (signal) => {
    const path = `${sessionPath("default")}/available-triggers`;
    return (await get<{ triggerDefs: TriggerDef[] }>(path, {}, signal)).triggerDefs;
  });
}

/** Offers the declared types, and takes any other. */
export function TypeInput({ defs = [], ...props }: ComponentProps<"input"> & { defs?: TriggerDef[] }) {
  const id = useId();
  return (
    <>
      <input list={id} autoComplete="off" autoCapitalize="off" spellCheck={false} {...props} />
      <datalist id={id}>
        {defs.map(({ type, label }) => (
          <option key={type} value={type} label={label} />
        ))}
      </datalist>
    </>
  );
}

/** The host matches whole types, so this waits until the text has a namespace and a name. */
export function TypeFilter({ defs, onChange }: { defs?: TriggerDef[]; onChange(type?: string): void }) {
  return (
    <TypeInput
      defs={defs}
      type="search"
      aria-label="Filter by type"
      placeholder="Filter by type"
      onChange={({ target }) => onChange(/\S+:\S+/.exec(target.value.toLowerCase())?.[0])}
    />
  );
}
