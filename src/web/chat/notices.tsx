import type { ReactNode } from "react";
import { STUB_PROVIDER } from "../../protocol/constants.ts";
import { useSession, useView } from "../session/session.ts";
import type { View } from "../session/view.ts";
import { Button } from "../ui/buttons.tsx";
import { toastError } from "../ui/toasts.tsx";

/** What stands between the user and an answer, most pressing first. */
function problemOf({ link, status, snapshot, reload, lastError, history, turns }: View) {
  if (link === "reconnecting" || link === "stopped") return link;
  if (status?.state === "error" && status.code !== "AGENT_LOAD_FAILED") return "crashed";
  if (reload?.phase === "waiting") return "reload";
  if (!snapshot || snapshot.busy) return undefined;
  if (snapshot.interrupted) return "interrupted";
  if (lastError && turns.length === 0 && history?.at(-1)?.kind !== "error") return "failed";
  return undefined;
}

export function Notices() {
  const session = useSession();
  const problem = useView(problemOf);
  const detail = useView(({ status, lastError }) => (status?.state === "error" ? status.detail : lastError));
  const provider = useView(({ snapshot }) => (snapshot?.thinkingLevel ? (snapshot.model?.provider ?? "") : undefined));
  const button = (label: string, onClick: () => void) => <Button onClick={onClick}>{label}</Button>;
  const resume = () => session.resume().catch(toastError);

  const notices = {
    reconnecting: (
      <Notice tone="warning" title="Reconnecting…">
        Your draft is safe. If pi-web has stopped, start it again and this page will carry on.
      </Notice>
    ),
    stopped: (
      <Notice tone="muted" title="This session is stopped." action={button("Resume", resume)}>
        Its history is kept.
      </Notice>
    ),
    crashed: (
      <Notice tone="danger" title="The agent's process crashed." action={button("Start it again", resume)}>
        {detail}
      </Notice>
    ),
    reload: (
      <Notice
        tone="info"
        title="New code is waiting for this turn to end."
        action={button("Reload now", () => session.act("/reload", { force: true }))}
      >
        Reloading now stops the turn.
      </Notice>
    ),
    interrupted: (
      <Notice
        tone="warning"
        title="The last turn was interrupted."
        action={button("Continue", () => session.act("/messages", { message: "Continue." }))}
      >
        {detail?.replace("The turn was interrupted.", "") || "It will not run again by itself."}
      </Notice>
    ),
    failed: (
      <Notice tone="danger" title="That did not work.">
        {detail}
      </Notice>
    ),
  };
  return (
    <>
      {problem && notices[problem]}
      {provider === "" && (
        <Notice tone="warning" title="No model is configured.">
          Run <code>pi-web login</code> and send your message, or put an API key in the agent's <code>.env</code> and
          reload it. To try without one, start with <code>--stub</code>.
        </Notice>
      )}
      {provider === STUB_PROVIDER && (
        <Notice tone="muted" title="Offline model.">
          It echoes, and runs a tool when told <code>call NAME {"{json}"}</code>. For a real one, run{" "}
          <code>pi-web login</code> and drop <code>--stub</code>.
        </Notice>
      )}
    </>
  );
}

function Notice({
  tone,
  title,
  action,
  children,
}: {
  tone: string;
  title: string;
  action?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className="notice" data-tone={tone} role="status">
      <p>
        <b>{title}</b> {children}
      </p>
      {action}
    </div>
  );
}
