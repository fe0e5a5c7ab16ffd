import { type FormEvent, useContext, useState } from "react";
import type { AgentRouteInfo } from "../../protocol/agent.ts";
import { CodeBlock } from "../content/code.tsx";
import { useSession, useView } from "../session/session.ts";
import { HostContext } from "../shell/layout.ts";
import { Button, CopyButton } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { formatDuration, pretty } from "../ui/format.ts";
import { toastError } from "../ui/toasts.tsx";
import { useLoad } from "../ui/use-load.ts";

const REPLY_SHOWN = 100_000;

export function RoutesTab() {
  const session = useSession();
  const { data, error } = useLoad(
    useView((view) => view.starts),
    () => session.get<{ routes: AgentRouteInfo[] }>("/agent-routes"),
  );
  if (error) return <p className="error-text">{error}</p>;
  if (data?.routes.length === 0)
    return (
      <p className="muted">
        This agent has no routes. Add some with the <code>routes</code> field of its definition.
      </p>
    );
  return data?.routes.map((route) => {
    const summary = (
      <>
        <b>{route.name}</b>
        <span className="clipped muted">{route.description}</span>
        <span className="spacer" />
        {route.methods.map((method) => (
          <span key={method} className="badge">
            {method}
          </span>
        ))}
      </>
    );
    return (
      <Fold key={route.name} className="card" summary={summary}>
        <RouteForm route={route} />
      </Fold>
    );
  });
}

function RouteForm({ route: { name, methods } }: { route: AgentRouteInfo }) {
  const session = useSession();
  const host = useContext(HostContext);
  const [{ method, query, body }, setRequest] = useState({ method: String(methods[0]), query: "", body: "{}" });
  const [reply, setReply] = useState<{ status: number; ms: number; text: string; stale: string | null }>();
  const field = (key: string) => ({
    onChange: ({ target }: { target: { value: string } }) =>
      setRequest((request) => ({ ...request, [key]: target.value })),
  });
  const url = `${location.origin}${session.path}/agent-routes/${name}${query && `?${new URLSearchParams(query)}`}`;

  const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
  const curl = [
    `curl ${quoted(url)}`,
    host?.routesNeedToken && '-H "Authorization: Bearer $(pi-web token)"',
    method === "POST" && `-H 'Content-Type: application/json' --data-raw ${quoted(body)}`,
  ];

  async function call(event: FormEvent): Promise<void> {
    event.preventDefault();
    const start = performance.now();
    const response = await fetch(url, { method, body: method === "POST" ? body : undefined });
    const text = await response.text();
    const ms = performance.now() - start;
    const shown = text.length > REPLY_SHOWN ? `${text.slice(0, REPLY_SHOWN)}…` : pretty(JSON.parse(text));
    setReply({ status: response.status, ms, text: shown, stale: response.headers.get("x-pi-web-stale") });
  }

  return (
    <form className="stack" onSubmit={(event) => call(event).catch(toastError)}>
      <div className="fields">
        <label>
          Method{" "}
          <select value={method} {...field("method")}>
            {methods.map((one) => (
              <option key={one}>{one}</option>
            ))}
          </select>
        </label>
        <label className="spacer">
          Query <input className="mono" placeholder="a=1&b=2" spellCheck={false} value={query} {...field("query")} />
        </label>
      </div>
      {method === "POST" && (
        <label>
          Body <textarea className="mono" rows={3} spellCheck={false} value={body} {...field("body")} />
        </label>
      )}
      <div className="bar">
        <Button type="submit" kind="primary">
          Send request
        </Button>
        <CopyButton label="Copy as curl" text={curl.filter(Boolean).join(" ")} />
        <span className="spacer" />
        {reply?.stale && (
          <span className="badge" data-tone="warning">
            old code
          </span>
        )}
        {reply && (
          <>
            <span className="badge" data-tone={reply.status < 300 ? "success" : "danger"}>
              {reply.status}
            </span>
            <span className="muted">{formatDuration(reply.ms)}</span>
          </>
        )}
      </div>
      {reply && <CodeBlock code={reply.text} language="json" label="Response" />}
    </form>
  );
}
