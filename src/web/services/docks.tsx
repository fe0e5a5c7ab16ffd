import { X } from "lucide-react";
import { useState } from "react";
import { withBase } from "../base-path.ts";
import { IconButton } from "../ui/buttons.tsx";
import { NamedIcon } from "../ui/named-icon.tsx";
import { type Panel, setPanelOpen, usePanels, withLink } from "./panels.ts";

const ROWS = ["top", "middle", "bottom"];
const placementOf = ({ placement = "center-bottom" }: Panel) => placement;
const rowOf = (panel: Panel) => ROWS.findIndex((row) => placementOf(panel).endsWith(row));

export function PanelButtons() {
  return usePanels().map(({ serviceId, label, icon, isOpen }) => (
    <button
      key={serviceId}
      type="button"
      className="button quiet panel-button"
      aria-label={label}
      aria-pressed={isOpen}
      title={label}
      onClick={() => setPanelOpen(serviceId, !isOpen)}
    >
      <NamedIcon name={icon} /> <span className="clipped wide-only">{label}</span>
    </button>
  ));
}

/** The open panels at one edge of the chat. */
export function Dock({ at }: { at: "left" | "right" | "center-top" | "center-bottom" }) {
  const panels = usePanels().filter((panel) => panel.isOpen && placementOf(panel).startsWith(at));
  if (panels.length === 0) return null;
  return (
    <div className={`panels ${at.startsWith("center") ? "" : "side"}`} data-at={at}>
      {panels
        .sort((a, b) => rowOf(a) - rowOf(b))
        .map(({ serviceId, label, icon, url, version, link }) => (
          <section key={serviceId} aria-label={label}>
            <div className="bar">
              <NamedIcon name={icon} />
              <h2 className="clipped spacer">{label}</h2>
              <IconButton label={`Close ${label}`} icon={X} onClick={() => setPanelOpen(serviceId, false)} />
            </div>
            <SandboxedFrame key={`${version} ${link?.count}`} title={label} url={withLink(url, link)} />
          </section>
        ))}
    </div>
  );
}

/** It keeps its first address: each answer of the host's is signed anew, and following that would empty the page. */
export function SandboxedFrame({ title, url }: { title: string; url: string }) {
  const [firstUrl] = useState(url);
  return (
    <iframe
      className="panel"
      title={title}
      src={withBase(firstUrl)}
      sandbox="allow-scripts allow-forms allow-downloads allow-popups"
    />
  );
}
