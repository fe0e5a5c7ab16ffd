import { Tabs } from "radix-ui";
import { useRemembered } from "../storage.ts";
import { AgentTab } from "./agent.tsx";
import { LogsTab } from "./logs.tsx";
import { RoutesTab } from "./routes.tsx";
import { StateTab } from "./state.tsx";

const TABS = Object.entries({ Routes: RoutesTab, State: StateTab, Agent: AgentTab, Logs: LogsTab });

export default function Workbench() {
  const [tab, setTab] = useRemembered("workbench tab", "Routes");
  return (
    <Tabs.Root className="workbench" value={tab} onValueChange={setTab}>
      <Tabs.List className="tabs" aria-label="Workbench">
        {TABS.map(([name]) => (
          <Tabs.Trigger key={name} value={name}>
            {name}
          </Tabs.Trigger>
        ))}
      </Tabs.List>
      {TABS.map(([name, Tab]) => (
        <Tabs.Content key={name} value={name} className="tab">
          <Tab />
        </Tabs.Content>
      ))}
    </Tabs.Root>
  );
}
