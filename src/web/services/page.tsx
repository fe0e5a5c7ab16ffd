import type { LogEntry } from "../../protocol/agent.ts";
import type { ServiceInfo } from "../../protocol/services.ts";
import { post } from "../api.ts";
import { Output } from "../content/code.tsx";
import { KeyValues } from "../content/table.tsx";
import { Frame, Listing } from "../events/frame.tsx";
import { act, useLive } from "../shell/live.ts";
import { Button } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { NamedIcon } from "../ui/named-icon.tsx";
import { LogList } from "../workbench/logs.tsx";
import { useServices } from "./store.ts";

const TONES = { starting: "warning", running: "success", failed: "danger" };

export default function ServicesPage() {
  const { services, problems, error } = useServices();
  return (
    <Frame title="Services">
      <div className="bar">
        <p className="muted spacer">Rescan finds services that were added or removed.</p>
        <Button onClick={() => act(post("/api/services/rescan"))}>Rescan</Button>
      </div>
      {problems?.map((problem) => (
        <div key={problem} className="notice" data-tone="warning">
          <p>{problem}</p>
        </div>
      ))}
      <Listing error={error} empty="There are no services.">
        {services?.map((service) => (
          <Service key={service.id} {...service} />
        ))}
      </Listing>
    </Frame>
  );
}

function Service({ id, label, icon, file, status, error, triggers, sigils }: ServiceInfo) {
  const path = `/api/services/${encodeURIComponent(id)}`;
  const named = (list: { type: string; label: string }[], write: (type: string) => string) =>
    list.map((one) => (
      <p key={one.type}>
        <code>{write(one.type)}</code> <span className="muted">{one.label}</span>
      </p>
    ));
  const rows = [
    { key: "File", value: [<code key="file">{file}</code>] },
    { key: "Triggers", value: named(triggers, String) },
    { key: "Sigils", value: named(sigils, (type) => `[[${type}:…]]`) },
  ];
  return (
    <li className="entry stack">
      <div className="heading">
        <NamedIcon name={icon} />
        <b>{label}</b>
        <span className="badge" data-tone={TONES[status]}>
          {status}
        </span>
        <div className="actions">
          <Button kind="quiet" aria-label={`Reload ${label}`} onClick={() => act(post(`${path}/reload`))}>
            Reload
          </Button>
        </div>
      </div>
      {error && <p className="error-text literal">{error.message}</p>}
      {error?.excerpt && <Output text={error.excerpt} />}
      <KeyValues rows={rows.filter(({ value }) => value.length > 0)} />
      <Fold className="nested" summary="Log">
        <Log path={`${path}/logs`} />
      </Fold>
    </li>
  );
}

function Log({ path }: { path: string }) {
  const { data, error } = useLive<{ entries: LogEntry[] }>(path, {});
  if (!data) return <p className="error-text">{error}</p>;
  return data.entries.length > 0 ? <LogList entries={data.entries} /> : <p className="muted">Nothing was logged.</p>;
}
