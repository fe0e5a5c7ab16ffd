import type { SessionSummary } from "../protocol/http.ts";
import type { Control } from "../protocol/stream.ts";
import type { Phase } from "./lifecycle.ts";
import type { Session } from "./session.ts";

type Status = Extract<Control, { control: "session-status" }>;

/** A phase as clients see it. A session with no process is `ready` too, since any request wakes it. */
export function describePhase(phase: Phase): Status {
  const control = "session-status";
  const error = phase.name === "failed" ? phase.error : phase.name === "asleep" ? phase.crash : undefined;
  if (error) return { control, state: "error", code: error.code, detail: error.message, error: error.toJSON() };
  if (phase.name === "stopped") return { control, state: "ended" };
  if (phase.name === "starting") return { control, state: "initializing" };
  return { control, state: "ready", asleep: phase.name === "live" ? undefined : true };
}

/** What a list shows of a session that is in memory. */
export function liveStatus({
  lifecycle: { phase },
  bridges,
  isEngaged,
}: Session): Pick<SessionSummary, "status" | "activity"> {
  const engagement = bridges.dialogs.hasDialog ? "awaiting-input" : isEngaged ? "working" : undefined;
  return {
    status: phase.name === "closing" ? "asleep" : phase.name,
    activity: describePhase(phase).state === "error" ? "error" : engagement,
  };
}
