import { PanelLeftOpen } from "lucide-react";
import { useLook } from "../services/mode.ts";
import { IconButton } from "../ui/buttons.tsx";
import { useAttention } from "./attention.ts";
import { useLayout } from "./layout.ts";

/** It has a mark while something needs the user, since the count is hidden with the sidebar. */
export function ShowSidebar() {
  const hasSidebar = useLayout((layout) => layout.hasSidebar);
  const isNeeded = useAttention() > 0;
  const { sessions } = useLook();
  if (hasSidebar) return null;
  return (
    <IconButton
      label={`Show ${sessions}`}
      className={isNeeded ? "marked" : ""}
      aria-description={isNeeded ? "Something needs you" : undefined}
      icon={PanelLeftOpen}
      onClick={() => useLayout.setState({ hasSidebar: true })}
    />
  );
}
