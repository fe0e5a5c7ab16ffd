import {
  Blocks,
  CalendarClock,
  FolderOpen,
  Inbox,
  PanelLeftClose,
  Search,
  SquarePen,
  SunMoon,
  Zap,
} from "lucide-react";
import { type ReactNode, useContext, useState } from "react";
import type { SessionSummary } from "../../protocol/http.ts";
import { post } from "../api.ts";
import { ProviderSlot } from "../providers/slot.tsx";
import { linkTo, navigate } from "../router.ts";
import { useLook } from "../services/mode.ts";
import { Launchers, ModeButtons } from "../services/sidebar-parts.tsx";
import { useServices } from "../services/store.ts";
import { Button, IconButton } from "../ui/buttons.tsx";
import { lastSegment } from "../ui/format.ts";
import { Menu, MenuChoices } from "../ui/menu.tsx";
import { FormModal } from "../ui/modal.tsx";
import { toastError } from "../ui/toasts.tsx";
import { useAttention } from "./attention.ts";
import { HostContext, isNarrow, refreshList, type Theme, useLayout } from "./layout.ts";
import { useSessions } from "./use-sessions.ts";

const THEMES = ["system", "light", "dark"].map((value) => ({ value, label: value }));

const close = () => useLayout.setState({ hasSidebar: false });
const closeIfCovering = () => isNarrow() && close();

export async function startSession(options: object = {}): Promise<void> {
  const { sessionId } = await post<{ sessionId: string }>("/api/sessions", options);
  navigate(`/s/${sessionId}`);
  refreshList();
  closeIfCovering();
}

export function Sidebar({ currentId, page }: { currentId?: string; page?: string }) {
  const needed = useAttention();
  const hasServices = useServices(({ services, problems }) => !!(services?.length || problems?.length));
  const { sessions, linksSchedules } = useLook();
  const { hasSidebar, theme } = useLayout();
  const host = useContext(HostContext);
  const [query, setQuery] = useState("");
  const [isPicking, setPicking] = useState(false);
  if (!hasSidebar) return null;
  return (
    <nav
      className="sidebar"
      aria-label="Sessions"
      onKeyDown={({ key }) => key === "Escape" && !isPicking && closeIfCovering()}
    >
      <div className="bar">
        <b className="clipped" title={host?.source}>
          {host ? lastSegment(host.source) : "pi-web"}
        </b>
        <span className="spacer" />
        <Menu trigger={<IconButton label="Theme" icon={SunMoon} />}>
          <MenuChoices
            value={theme}
            options={THEMES}
            onChoose={(value) => useLayout.setState({ theme: value as Theme })}
          />
        </Menu>
        <IconButton label={`Hide ${sessions}`} icon={PanelLeftClose} onClick={close} />
      </div>
      <div className="sidebar-actions">
        <Button kind="quiet" onClick={() => startSession().catch(toastError)}>
          <SquarePen size={16} /> New session
        </Button>
        <ModeButtons onStart={({ id }) => startSession({ mode: id }).catch(toastError)} />
        <Button kind="quiet" onClick={() => setPicking(true)}>
          <FolderOpen size={16} /> Another agent…
        </Button>
        <Link to="/needs-you" className="button quiet" isCurrent={page === "needs-you"}>
          <Inbox size={16} /> Needs you {needed > 0 && <span className="count">{needed}</span>}
        </Link>
        <Link to="/events" className="button quiet" isCurrent={page === "events"}>
          <Zap size={16} /> Events
        </Link>
        {linksSchedules && (
          <Link to="/events/schedules" className="button quiet" isCurrent={false}>
            <CalendarClock size={16} /> Schedules
          </Link>
        )}
        {hasServices && (
          <Link to="/services" className="button quiet" isCurrent={page === "services"}>
            <Blocks size={16} /> Services
          </Link>
        )}
        <label className="search">
          <Search size={16} />
          <input
            type="search"
            aria-label={`Search ${sessions}`}
            placeholder="Search"
            maxLength={200}
            value={query}
            onChange={({ target }) => setQuery(target.value)}
          />
        </label>
      </div>
      <SessionList query={query} currentId={currentId} />
      <ProviderSlot kind="widget" />
      <Launchers onLaunch={closeIfCovering} />
      {isPicking && <SourcePicker onClose={() => setPicking(false)} />}
    </nav>
  );
}

function Link({
  to,
  isCurrent,
  ...props
}: {
  to: string;
  isCurrent: boolean;
  className?: string;
  children: ReactNode;
}) {
  const { href, onClick } = linkTo(to);
  return (
    <a
      {...props}
      href={href}
      aria-current={isCurrent ? "page" : undefined}
      onClick={(event) => {
        onClick(event);
        closeIfCovering();
      }}
    />
  );
}

function SessionList({ query, currentId }: { query: string; currentId?: string }) {
  const host = useContext(HostContext);
  const { sessions, showMore } = useSessions({ q: query });
  return (
    <div className="session-list">
      <ul>
        {sessions?.map((session) => {
          const [status, tone] = statusOf(session);
          return (
            <li key={session.sessionId}>
              <Link to={`/s/${session.sessionId}`} isCurrent={session.sessionId === currentId}>
                <span className="clipped">{titleOf(session)}</span>
                <small className="clipped">
                  <span className={`dot ${status === "Working" ? "pulse" : ""}`} data-tone={tone} />
                  {status}
                  {host && session.source !== host.source && ` · ${lastSegment(session.source)}`}
                </small>
              </Link>
            </li>
          );
        })}
      </ul>
      {sessions?.length === 0 && <p className="muted">{query ? "No session matches." : "No sessions yet."}</p>}
      {showMore && (
        <Button kind="quiet" onClick={showMore}>
          Show more
        </Button>
      )}
    </div>
  );
}

export function titleOf(session: Pick<SessionSummary, "name" | "preview"> | undefined): string {
  return session?.name ?? session?.preview ?? "Untitled";
}

export function statusOf({ activity, status }: SessionSummary): [label: string, tone: string] {
  if (activity === "error") return ["Error", "danger"];
  if (activity === "awaiting-input") return ["Needs input", "warning"];
  if (activity === "working") return ["Working", "primary"];
  return status === "live" || status === "starting"
    ? ["Ready", "success"]
    : [status === "stopped" ? "Stopped" : "Asleep", "muted"];
}

function SourcePicker({ onClose }: { onClose(): void }) {
  const start = ({ source = "", cwd, trust }: Record<string, string>) =>
    startSession({ source: source.trim(), cwd: cwd?.trim() || undefined, trust: trust ? true : undefined });
  return (
    <FormModal title="Start another agent" action="Start" onClose={onClose} onSubmit={start}>
      <label>
        Folder or git source{" "}
        <input
          name="source"
          required
          placeholder="./my-agent or git:github.com/org/repo"
          autoCapitalize="off"
          spellCheck={false}
        />
      </label>
      <label>
        Working folder (optional){" "}
        <input name="cwd" placeholder="The agent's own" autoCapitalize="off" spellCheck={false} />
      </label>
      <label className="check">
        <input type="checkbox" name="trust" /> Trust its .pi extensions, skills and settings, now and from now on
      </label>
      <div className="notice" data-tone="warning">
        <p>
          Its entry file runs on the host with your rights, whether you trust it or not. Start only code that you would
          run yourself.
        </p>
      </div>
    </FormModal>
  );
}
