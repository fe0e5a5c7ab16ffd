import type { SessionMode } from "../../protocol/services.ts";
import { Button } from "../ui/buttons.tsx";
import { NamedIcon } from "../ui/named-icon.tsx";
import { newSessionLabel } from "./mode.ts";
import { setPanelOpen, usePanels } from "./panels.ts";
import { useServices } from "./store.ts";

export function ModeButtons({ onStart }: { onStart(mode: SessionMode): void }) {
  return useServices(({ modes }) => modes)?.map((mode) => (
    <Button key={mode.id} kind="quiet" title={`${mode.label}, in ${mode.workspace}`} onClick={() => onStart(mode)}>
      <NamedIcon name={mode.icon} /> <span className="clipped">{newSessionLabel(mode)}</span>
    </Button>
  ));
}

export function Launchers({ onLaunch }: { onLaunch(): void }) {
  const panels = usePanels().filter(({ launcher }) => launcher);
  if (panels.length === 0) return null;
  return (
    <div className="launchers">
      {panels.map(({ serviceId, label, icon, launcher }) => (
        <Button
          key={serviceId}
          kind="quiet"
          aria-label={`Open ${label}`}
          data-position={launcher?.position}
          onClick={() => {
            setPanelOpen(serviceId, true);
            onLaunch();
          }}
        >
          <NamedIcon name={icon} /> <span className="clipped">{label}</span>
        </Button>
      ))}
    </div>
  );
}
