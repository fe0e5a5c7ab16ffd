import { LayoutPanelLeft, Maximize2, MessageSquare, Wrench, X } from "lucide-react";
import { lazy, Suspense, useEffect, useState } from "react";
import type { SessionSummary } from "../../protocol/http.ts";
import { Chat } from "../chat/chat.tsx";
import { PanelFrame } from "../panel/frame.tsx";
import { ProviderSlot } from "../providers/slot.tsx";
import { linkTo, navigate } from "../router.ts";
import { Dock, PanelButtons } from "../services/docks.tsx";
import { useLook } from "../services/mode.ts";
import { AddOnsWatcher } from "../services/store.ts";
import { Session, SessionContext, useSession, useView } from "../session/session.ts";
import { Boundary } from "../ui/boundary.tsx";
import { IconButton } from "../ui/buttons.tsx";
import { lastSegment } from "../ui/format.ts";
import { toastError } from "../ui/toasts.tsx";
import { useLoad } from "../ui/use-load.ts";
import { Family } from "./family.tsx";
import { type Side, useLayout } from "./layout.ts";
import { LoadError } from "./load-error.tsx";
import { SessionMenu } from "./session-menu.tsx";
import { ShortcutHelp, useShortcuts } from "./shortcuts.tsx";
import { ShowSidebar } from "./show-sidebar.tsx";
import { startSession, titleOf } from "./sidebar.tsx";

const Workbench = lazy(() => import("../workbench/workbench.tsx"));

export function SessionPage({ id, isPanel }: { id: string; isPanel: boolean }) {
  const [session] = useState(() => new Session(id));
  useEffect(() => session.open(), [session]);
  return (
    <SessionContext value={session}>
      <AddOnsWatcher />
      <Page isPanel={isPanel} />
    </SessionContext>
  );
}

function Page({ isPanel }: { isPanel: boolean }) {
  const session = useSession();
  const { side: chosenSide = "panel" } = useLayout();
  const { hasWorkbench, modeId, session: noun } = useLook();
  const isGone = useView(({ link }) => link === "gone");
  const starts = useView((view) => view.starts);
  const extensionTitle = useView((view) => view.title);
  const titleKey = useView(({ snapshot, history, turns, link }) =>
    [snapshot?.title, !!history?.length, !!turns[0]?.items.length, link].join(),
  );
  const { data: summary } = useLoad(titleKey, () => session.get<SessionSummary>(""));
  // This also wakes the session, so that it is ready by the time the user has typed.
  const { data: panel } = useLoad(starts, () => session.get<{ url?: string; version?: number }>("/panel"));
  const [isHelping, setHelping] = useState(false);

  const title = titleOf(summary);
  const side = { panel: !!panel?.url, workbench: hasWorkbench, none: true }[chosenSide] ? chosenSide : "none";
  const toggle = (wanted: Side) => useLayout.setState({ side: side === wanted ? "none" : wanted });
  const shortcuts = [
    { key: "ctrl+shift+o", description: `New ${noun}`, run: () => startSession({ mode: modeId }).catch(toastError) },
    ...(hasWorkbench
      ? [{ key: "ctrl+.", description: "Show or hide the workbench", run: () => toggle("workbench") }]
      : []),
    { key: "ctrl+/", description: "Show this sheet", run: () => setHelping(true) },
  ];
  useShortcuts(shortcuts);
  useEffect(() => {
    document.title = `${extensionTitle ?? title} · pi-web`;
  }, [title, extensionTitle]);

  if (isGone) {
    return (
      <main className="page stack">
        <h1>There is no such session</h1>
        <p>
          It may have been deleted. <a {...linkTo("/")}>Go to the default session</a>.
        </p>
      </main>
    );
  }
  const frame = panel?.url && <PanelFrame key={panel.version} url={panel.url} />;
  return (
    <>
      {!isPanel && <Dock at="left" />}
      <div className="centre">
        <header className="bar">
          {!isPanel && <ShowSidebar />}
          <h1 className="clipped">{title}</h1>
          <span className="spacer" />
          {isPanel ? (
            <IconButton label="Back to the chat" icon={MessageSquare} onClick={() => navigate(`/s/${session.id}`)} />
          ) : (
            <>
              <PanelButtons />
              {frame && (
                <IconButton
                  label="Panel"
                  icon={LayoutPanelLeft}
                  aria-pressed={side === "panel"}
                  onClick={() => toggle("panel")}
                />
              )}
              {hasWorkbench && (
                <IconButton
                  label="Workbench"
                  icon={Wrench}
                  aria-pressed={side === "workbench"}
                  onClick={() => toggle("workbench")}
                />
              )}
            </>
          )}
          <SessionMenu title={title} onHelp={() => setHelping(true)} />
        </header>
        {!isPanel && <Family id={session.id} parentId={summary?.parentSessionId} />}
        <LoadError />
        {isPanel ? (
          <main className="chat">{frame || (panel && <p className="page">This agent has no panel.</p>)}</main>
        ) : (
          <>
            <ProviderSlot kind="card" />
            <Dock at="center-top" />
            <Chat agentName={summary ? lastSegment(summary.source) : ""} />
            <Dock at="center-bottom" />
          </>
        )}
      </div>
      {!isPanel && <Dock at="right" />}
      {side !== "none" && !isPanel && (
        <aside className="side" aria-label={side === "panel" ? "Panel" : "Workbench"}>
          <div className="bar">
            <h2>{side === "panel" ? "Panel" : "Workbench"}</h2>
            <span className="spacer" />
            {side === "panel" && (
              <IconButton
                label="Open as a full page"
                icon={Maximize2}
                onClick={() => navigate(`/s/${session.id}/panel`)}
              />
            )}
            <IconButton label={`Close the ${side}`} icon={X} onClick={() => toggle(side)} />
          </div>
          <Boundary key={side}>
            <Suspense>{side === "panel" ? frame : <Workbench />}</Suspense>
          </Boundary>
        </aside>
      )}
      {isHelping && <ShortcutHelp own={shortcuts} onClose={() => setHelping(false)} />}
    </>
  );
}
