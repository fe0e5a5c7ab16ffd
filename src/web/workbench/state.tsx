import { useState } from "react";
import { SURFACE_KEY_PREFIX } from "../../protocol/constants.ts";
import { CodeBlock } from "../content/code.tsx";
import { useSession, useView } from "../session/session.ts";
import { Button } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { pretty } from "../ui/format.ts";
import { useLoad } from "../ui/use-load.ts";
import { JsonForm } from "./json-form.tsx";

const KEYS_SHOWN = 100;

export function StateTab() {
  const session = useSession();
  const shared = useView((view) => view.shared);
  const [filter, setFilter] = useState("");
  const { data } = useLoad(
    useView((view) => view.starts),
    () => session.get<{ surfaces: { domain: string; actions: string[] }[] }>("/surfaces"),
  );
  const all = [...shared].filter(([key]) => !key.startsWith(SURFACE_KEY_PREFIX));
  const found = all.filter(([key]) => key.includes(filter));
  const add = (value: unknown, { key }: Record<string, string>) =>
    session.post("/state", { key, value }).then(() => <p role="status">Saved.</p>);

  return (
    <>
      <h3>Session state</h3>
      {all.length > 10 && (
        <input
          type="search"
          aria-label="Filter keys"
          placeholder="Filter keys"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      )}
      {found.slice(0, KEYS_SHOWN).map(([key, entry]) => {
        const summary = (
          <>
            <b className="clipped">{key}</b>
            <code className="clipped">{JSON.stringify(entry.value).slice(0, 100)}</code>
            <span className="spacer" />
            <span className="muted">rev {entry.rev}</span>
          </>
        );
        return (
          <Fold key={key} className="card" summary={summary}>
            <KeyEditor name={key} {...entry} />
          </Fold>
        );
      })}
      {found.length > KEYS_SHOWN && <p className="muted">{found.length - KEYS_SHOWN} more. Filter to find them.</p>}
      <Fold className="card" summary="Set a key">
        <JsonForm label="Value" initial="0" action="Set" run={add}>
          <label>
            Key <input name="key" className="mono" required />
          </label>
        </JsonForm>
      </Fold>

      <h3>Surfaces</h3>
      {data?.surfaces.length === 0 && <p className="muted">This agent has none.</p>}
      {data?.surfaces.map(({ domain, actions }) => {
        const run = async (args: unknown, { action = "" }: Record<string, string>) => {
          const result = await session.post<{ data?: unknown }>(
            `/surfaces/${encodeURIComponent(domain)}/${encodeURIComponent(action)}`,
            args,
          );
          return result.data === undefined ? (
            <p role="status">Done.</p>
          ) : (
            <CodeBlock code={pretty(result.data)} language="json" label="Result" />
          );
        };
        return (
          <Fold key={domain} className="card" opens summary={<b>{domain}</b>}>
            <CodeBlock code={pretty(shared.get(SURFACE_KEY_PREFIX + domain)?.value)} language="json" label="State" />
            <JsonForm label="Arguments" initial="{}" action="Run command" run={run}>
              {actions.length > 0 ? (
                <label>
                  Action{" "}
                  <select name="action">
                    {actions.map((one) => (
                      <option key={one}>{one}</option>
                    ))}
                  </select>
                </label>
              ) : (
                <label>
                  Action <input name="action" required />
                </label>
              )}
            </JsonForm>
          </Fold>
        );
      })}
    </>
  );
}

/** Edits the value as it was when it was opened. If the agent has changed it since, the save is refused. */
function KeyEditor({ name: key, value, rev }: { name: string; value: unknown; rev: number }) {
  const session = useSession();
  const [base, setBase] = useState({ value, rev });
  const save = async (next: unknown) => {
    const saved = await session.post<{ rev: number }>("/state", { key, value: next, rev: base.rev });
    setBase({ value: next, rev: saved.rev });
    return null;
  };
  return (
    <>
      <JsonForm key={base.rev} label="Value" initial={pretty(base.value)} action="Save" run={save} />
      <div className="actions">
        {rev > base.rev && <Button onClick={() => setBase({ value, rev })}>It has changed: load rev {rev}</Button>}
        <Button kind="quiet" onClick={() => session.act("/state", { key, op: "delete" })}>
          Delete key
        </Button>
      </div>
    </>
  );
}
