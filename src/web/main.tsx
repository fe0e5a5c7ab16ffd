import { createRoot } from "react-dom/client";
import { App } from "./shell/app.tsx";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/chat.css";
import "./styles/content.css";
import "./styles/composer.css";
import "./styles/workbench.css";
import "./styles/events.css";
import "./styles/services.css";

// Safari on a phone lays its keyboard over the page instead of shrinking it.
visualViewport?.addEventListener("resize", () => {
  if (visualViewport?.scale !== 1) return;
  document.documentElement.style.setProperty("--visible-height", `${visualViewport.height}px`);
  scrollTo(0, 0);
});

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
