import { X } from "lucide-react";
import { useState } from "react";
import { Output } from "../content/code.tsx";
import { useSession, useView } from "../session/session.ts";
import { Button, IconButton } from "../ui/buttons.tsx";

/** Covers the top of the page from when the agent's code fails to load until it is fixed. */
export function LoadError() {
  const session = useSession();
  const isServing = useView(({ status }) => status?.state !== "error");
  const error = useView(({ status, reload }) => (status?.code === "AGENT_LOAD_FAILED" ? status.error : reload?.error));
  const [dismissed, setDismissed] = useState<string>();
  if (!error && dismissed) setDismissed(undefined);
  if (!error || (isServing && dismissed === error.message)) return null;
  const { message, file, line, excerpt } = error;
  const place = `${file}${line ? `:${line}` : ""}`;
  return (
    <section className="load-error stack" role="alert" aria-label="Load error">
      <div className="bar">
        <h2>The agent's code did not load</h2>
        <span className="spacer" />
        {isServing && <IconButton label="Dismiss" icon={X} onClick={() => setDismissed(message)} />}
      </div>
      <p className="error-text literal">{message.replace(` (${place})`, "")}</p>
      {file && <code>{place}</code>}
      {excerpt && <Output text={excerpt} />}
      <div className="actions">
        <span className="muted spacer">
          {isServing ? "The old code is still serving. " : ""}This clears when the fix loads.
        </span>
        <Button onClick={() => session.act("/reload")}>Load again</Button>
      </div>
    </section>
  );
}
