import { type FormEvent, useContext, useEffect, useRef, useState } from "react";
import type { AgentRouteInfo } from "../../protocol/agent.ts";
import { messageOf } from "../../protocol/errors.ts";
import { withBase } from "../base-path.ts";
import { CodeBlock } from "../content/code.tsx";
import { Field } from "../events/field.tsx";
import { useSession } from "../session/session.ts";
import { HostContext } from "../shell/layout.ts";
import { Button, CopyButton } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { asText, formatDuration, pretty } from "../ui/format.ts";
import { FormError } from "../ui/modal.tsx";
import { type Reply, ReplyBody, readReply, refusalIn } from "./route-reply.tsx";
import { inputsOf, SchemaFields, valuesOf } from "./schema-fields.tsx";

const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/** Calls one route, and shows what it answers. */
export function RouteForm({ route: { name, methods, query, body, result } }: { route: AgentRouteInfo }) {
  const session = useSession();
  const host = useContext(HostContext);
  const form = useRef<HTMLFormElement>(null);
  const [method, setMethod] = useState(String(methods[0]));
  const [reply, setReply] = useState<Reply>();
  const [error, setError] = useState<unknown>();
  const [running, setRunning] = useState<AbortController>();
  useEffect(() => () => running?.abort(), [running]);
  const queryInputs = inputsOf("query", query);
  const bodyInputs = inputsOf("body", body);

  function request(): { url: string; json?: string } {
    const fields = Object.fromEntries(new FormData(form.current ?? undefined)) as Record<string, string>;
    const search = new URLSearchParams(
      queryInputs ? valuesOf("query", queryInputs, fields).map(([key, value]) => [key, asText(value)]) : fields.query,
    );
    const url = location.origin + withBase(`${session.path}/agent-routes/${name}${search.size ? `?${search}` : ""}`);
    if (method !== "POST") return { url };
    return {
      url,
      json: bodyInputs ? JSON.stringify(Object.fromEntries(valuesOf("body", bodyInputs, fields))) : fields.body,
    };
  }

  function curl(): string {
    const { url, json } = request();
    const words = [
      `curl ${quoted(url)}`,
      host?.routesNeedToken && '-H "Authorization: Bearer $(pi-web token)"',
      json !== undefined && `-H 'Content-Type: application/json' --data-raw ${quoted(json)}`,
    ];
    return words.filter(Boolean).join(" ");
  }

  async function call(event: FormEvent): Promise<void> {
    event.preventDefault();
    const controller = new AbortController();
    const { signal } = controller;
    setRunning(controller);
    setReply(undefined);
    setError(undefined);
    try {
      const { url, json } = request();
      setError(refusalIn(await readReply(url, { method, body: json, signal }, setReply)));
    } catch (thrown) {
      if (!signal.aborted) setError(thrown);
    }
    if (!signal.aborted) setRunning(undefined);
  }

  return (
    <form ref={form} className="stack" onSubmit={call}>
      <label>
        Method{" "}
        <select value={method} onChange={({ target }) => setMethod(target.value)}>
          {methods.map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
      </label>
      <FormError value={error}>
        {queryInputs ? (
          <SchemaFields part="query" inputs={queryInputs} />
        ) : (
          <Field name="query" label="Query">
            {(props) => <input {...props} className="mono" placeholder="a=1&b=2" spellCheck={false} />}
          </Field>
        )}
        {method === "POST" &&
          (bodyInputs ? (
            <SchemaFields part="body" inputs={bodyInputs} />
          ) : (
            <Field name="body" label="Body">
              {(props) => <textarea {...props} className="mono" rows={3} spellCheck={false} defaultValue="{}" />}
            </Field>
          ))}
      </FormError>
      {(query || body || result) && (
        <Fold className="nested" summary="Schemas">
          <CodeBlock code={pretty({ query, body, result })} language="json" />
        </Fold>
      )}
      <div className="bar">
        <Button type="submit" kind="primary">
          Send request
        </Button>
        {running && <Button onClick={() => setRunning(undefined)}>Hang up</Button>}
        <CopyButton label="Copy as curl" text={curl} onError={setError} />
        <span className="spacer" />
        {reply && <Status {...reply} />}
      </div>
      {!!error && (
        <p className="error-text" role="alert">
          {messageOf(error)}
        </p>
      )}
      {reply && <ReplyBody reply={reply} />}
    </form>
  );
}

function Status({ response: { headers, ok, status }, ms }: Reply) {
  return (
    <>
      {headers.has("x-pi-web-stale") && (
        <span className="badge" data-tone="warning">
          old code
        </span>
      )}
      <span className="badge" data-tone={ok ? "success" : "danger"}>
        {status || "3xx"}
      </span>
      <span className="muted">{formatDuration(ms)}</span>
    </>
  );
}
