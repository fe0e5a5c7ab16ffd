import { useState } from "react";
import type { Webhook } from "../../protocol/events.ts";
import { get } from "../api.ts";
import { withBase } from "../base-path.ts";
import { useLive } from "../shell/live.ts";
import { Button, CopyButton } from "../ui/buttons.tsx";
import { toastError } from "../ui/toasts.tsx";
import { Listing } from "./frame.tsx";
import { Flags, Manage } from "./manage.tsx";
import { WebhookForm } from "./webhook-form.tsx";

export function Webhooks() {
  const [isCreating, setCreating] = useState(false);
  const { data, error } = useLive<{ webhooks: Webhook[] }>("/api/webhooks", {}, 10_000);
  return (
    <>
      <div className="toolbar">
        <span className="spacer" />
        <Button kind="primary" onClick={() => setCreating(true)}>
          New webhook
        </Button>
      </div>
      <Listing
        error={error}
        empty="No webhooks. A webhook is an address at which another service publishes signed events."
      >
        {data?.webhooks.map((webhook) => (
          <WebhookRow key={webhook.id} webhook={webhook} />
        ))}
      </Listing>
      {isCreating && <WebhookForm onClose={() => setCreating(false)} />}
    </>
  );
}

function WebhookRow({ webhook }: { webhook: Webhook }) {
  const { id, name, eventType, enabled, declared, secretEnv, eventFilter, prompt } = webhook;
  const [secret, setSecret] = useState<string>();
  const path = `/api/webhooks/${encodeURIComponent(id)}`;
  const url = location.origin + withBase(webhook.path);
  const taken = [eventFilter ?? []].flat().join(", ");
  const reveal = () => get<{ webhook: Webhook }>(path).then((found) => setSecret(found.webhook.secret), toastError);
  return (
    <li className="entry stack">
      <div className="heading">
        <b>{name}</b>
        <span className="muted">{eventType}</span>
        <Flags isEnabled={enabled} isDeclared={declared} />
        {!declared && (
          <div className="actions spacer">
            <Manage noun="webhook" path={path} isEnabled={enabled} toggle={{ enabled: !enabled }}>
              Calls to its address are refused from now on, and its secret is erased.
            </Manage>
          </div>
        )}
      </div>
      <dl className="key-values centred">
        <dt>URL</dt>
        <dd className="bar">
          <code>{url}</code>
          <CopyButton label="Copy URL" text={url} />
        </dd>
        <dt>Secret</dt>
        {secretEnv ? (
          <dd>
            In the variable <code>{secretEnv}</code>
          </dd>
        ) : (
          <dd className="bar">
            {secret && <code>{secret}</code>}
            {secret && <CopyButton label="Copy secret" text={secret} />}
            <Button onClick={() => (secret ? setSecret(undefined) : reveal())}>{secret ? "Hide" : "Reveal"}</Button>
          </dd>
        )}
        {taken && (
          <div>
            <dt>Takes</dt>
            <dd>{taken}</dd>
          </div>
        )}
        {prompt && (
          <div>
            <dt>Instruction</dt>
            <dd className="literal brief">{prompt}</dd>
          </div>
        )}
      </dl>
    </li>
  );
}
