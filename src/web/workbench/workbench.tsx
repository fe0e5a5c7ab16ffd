import { Tabs } from "radix-ui";
import { useAddOns } from "../services/store.ts";
import { useRemembered } from "../storage.ts";
import { AgentTab } from "./agent.tsx";
import { LogsTab } from "./logs.tsx";
import { ProvidersTab } from "./providers.tsx";
import { RoutesTab } from "./routes.tsx";
import { StateTab } from "./state.tsx";

const TABS = Object.entries({ Routes: RoutesTab, State: StateTab, Agent: AgentTab, Logs: LogsTab });

export default function Workbench() {
  const [tab, setTab] = useRemembered("workbench tab", "Routes");
  const hasProviders = useAddOns(({ providers }) => !!providers?.length);
  const tabs = hasProviders ? [...TABS, ["Providers", ProvidersTab] as const] : TABS;
  return (
    <Tabs.Root
      className="workbench"
      value={tabs.some(([name]) => name === tab) ? tab : "Routes"}
      onValueChange={setTab}
    >
      <Tabs.List className="tabs" aria-label="Workbench">
        {tabs.map(([name]) => (
          <Tabs.Trigger key={name} value={name}>
            {name}
          </Tabs.Trigger>
        ))}
      </Tabs.List>
      {tabs.map(([name, Tab]) => (
        <Tabs.Content key={name} value={name} className="tab">
          <Tab />
        </Tabs.Content>
      ))}
    </Tabs.Root>
  );
}
