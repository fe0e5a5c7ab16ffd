import { useState } from "react";
import type { LogEntry, LogLevel } from "../../protocol/agent.ts";
import { LOG_LEVELS } from "../../protocol/constants.ts";
import { useSession, useView } from "../session/session.ts";
import { useLoad } from "../ui/use-load.ts";

const ENTRIES_SHOWN = 300;
const TONES = { debug: "muted", info: "info", warn: "warning", error: "danger" };

export function LogsTab() {
  const session = useSession();
  const [level, setLevel] = useState<LogLevel>("debug");
  const live = useView((view) => view.logs);
  // The stream starts with only the latest few.
  const { data } = useLoad(0, () => session.get<{ entries: LogEntry[] }>("/logs"));
  const older = data?.entries.filter(({ id, ts }) => !live[0] || (id < live[0].id && ts <= live[0].ts)) ?? [];
  const entries = [...older, ...live].filter((entry) => LOG_LEVELS.indexOf(entry.level) >= LOG_LEVELS.indexOf(level));
  return (
    <>
      <label>
        Lowest level
        <select value={level} onChange={({ target }) => setLevel(target.value as LogLevel)}>
          {LOG_LEVELS.map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
      </label>
      {entries.length === 0 && <p className="muted">Nothing has been logged at this level.</p>}
      <LogList entries={entries} />
    </>
  );
}

export function LogList({ entries }: { entries: LogEntry[] }) {
  return (
    <ol className="logs" aria-label="Log, newest first">
      {entries
        .slice(-ENTRIES_SHOWN)
        .reverse()
        .map(({ id, ts, level: at, ns, msg, data: more }) => (
          <li key={`${ts} ${id}`}>
            <span className="muted">{new Date(ts).toLocaleTimeString("en-GB")}</span> <b data-tone={TONES[at]}>{at}</b>{" "}
            <span className="muted">{ns}</span>
            <p className="literal">
              {msg} {more !== undefined && JSON.stringify(more)}
            </p>
          </li>
        ))}
    </ol>
  );
}
