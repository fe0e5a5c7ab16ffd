// biome-ignore-all lint/suspicious/noArrayIndexKey: contributions and errors have only their position
import { Fragment } from "react";
import type { Contribution } from "../../protocol/providers.ts";
import { Output } from "../content/code.tsx";
import { useProviders } from "../services/store.ts";
import { useView } from "../session/session.ts";
import { Time } from "../ui/time.tsx";

const TONES = { active: "success", disabled: "warning", failed: "danger" };

export function ProvidersTab() {
  const { providers, error } = useProviders(useView(({ snapshot, history }) => `${snapshot?.busy} ${history?.length}`));
  if (!providers) return <p className="error-text">{error}</p>;
  return providers.map(({ id, file, capabilities, status, injected, errors }) => (
    <section key={file} className="entry stack" aria-label={`Provider ${id}`}>
      <div className="heading">
        <b>{id}</b>
        <span className="badge" data-tone={TONES[status]}>
          {status}
        </span>
        <span className="muted">{capabilities.join(", ")}</span>
      </div>
      <code className="muted">{file}</code>
      <b>In the last prompt</b>
      {injected.length === 0 && <p className="muted">Nothing.</p>}
      {injected.map((one, at) => (
        <Injected key={at} {...one} />
      ))}
      {errors.length > 0 && <b>Errors</b>}
      {errors.map(({ hook, message, ts }, at) => (
        <Fragment key={at}>
          <p className="muted">
            {hook}, <Time iso={new Date(ts).toISOString()} />
          </p>
          <p className="error-text literal">{message}</p>
        </Fragment>
      ))}
    </section>
  ));
}

function Injected({ text, placement, order, summary, referencedArtifacts = [] }: Contribution) {
  return (
    <>
      <div className="heading">
        {summary}
        <span className="muted">
          {placement}, order {order}
        </span>
      </div>
      <Output text={text} />
      {referencedArtifacts.map(({ id, type, label }, at) => (
        <p key={at}>
          {label} <span className="muted">{`${type} ${id}`}</span>
        </p>
      ))}
    </>
  );
}
