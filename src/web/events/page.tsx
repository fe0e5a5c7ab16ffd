import { Tabs } from "radix-ui";
import type { SessionSummary } from "../../protocol/http.ts";
import { navigate } from "../router.ts";
import { useLive } from "../shell/live.ts";
import { KnownSessions } from "../shell/session-link.tsx";
import { Feed } from "./feed.tsx";
import { Frame } from "./frame.tsx";
import { Routes } from "./routes.tsx";
import { Webhooks } from "./webhooks.tsx";

const TABS = [
  { id: "feed", label: "Feed", content: <Feed /> },
  { id: "routes", label: "Routes", content: <Routes noun="route" /> },
  { id: "schedules", label: "Schedules", content: <Routes noun="schedule" /> },
  { id: "webhooks", label: "Webhooks", content: <Webhooks /> },
];

export default function EventsPage({ tab }: { tab?: string }) {
  const { data } = useLive<{ sessions: SessionSummary[] }>("/api/sessions", { limit: 200 }, 10_000);
  return (
    <Frame title="Events">
      <KnownSessions value={data?.sessions ?? []}>
        <Tabs.Root
          value={TABS.find(({ id }) => id === tab)?.id ?? "feed"}
          onValueChange={(id) => navigate(`/events/${id}`)}
        >
          <Tabs.List className="tabs" aria-label="Events">
            {TABS.map(({ id, label }) => (
              <Tabs.Trigger key={id} value={id}>
                {label}
              </Tabs.Trigger>
            ))}
          </Tabs.List>
          {TABS.map(({ id, content }) => (
            <Tabs.Content key={id} value={id} className="tab">
              {content}
            </Tabs.Content>
          ))}
        </Tabs.Root>
      </KnownSessions>
    </Frame>
  );
}
