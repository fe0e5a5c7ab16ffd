import { useAddOns } from "../services/store.ts";
import { useSession } from "../session/session.ts";
import { Button } from "../ui/buttons.tsx";
import { NamedIcon } from "../ui/named-icon.tsx";

/** What an empty session shows. */
export function Home({ agentName }: { agentName: string }) {
  const { draft } = useSession();
  const { greeting = agentName, suggestions = [] } = useAddOns(({ mode }) => mode?.ui.home) ?? {};
  const prefill = (prompt: string) => {
    const { text } = draft.store.getState();
    // One suggestion replaces another, but never what the user wrote.
    if (suggestions.some((one) => one.prompt === text)) draft.setText(prompt);
    else draft.restore(prompt);
    document.getElementById("message")?.focus();
  };
  return (
    <div className="empty">
      <h2>{greeting}</h2>
      <p className="muted">Send a message to begin.</p>
      {suggestions.length > 0 && (
        <div className="actions">
          {suggestions.map(({ label, icon, prompt }) => (
            <Button key={label} title={prompt} onClick={() => prefill(prompt)}>
              {icon && <NamedIcon name={icon} />} {label}
            </Button>
          ))}
        </div>
      )}
    </div>
  );
}
