import { Brain, ChevronDown, Shrink } from "lucide-react";
import { useState } from "react";
import { THINKING_LEVELS } from "../../protocol/constants.ts";
import { useSession, useView } from "../session/session.ts";
import { Button } from "../ui/buttons.tsx";
import { formatCount } from "../ui/format.ts";
import { Menu, MenuChoices, MenuItem } from "../ui/menu.tsx";
import { toast, toastError } from "../ui/toasts.tsx";

interface Stats {
  tokens?: { input: number; output: number; cacheRead: number };
  cost?: number;
  contextUsage?: { tokens: number | null; contextWindow: number; percent: number | null };
}

export function ModelPicker() {
  const session = useSession();
  const current = useView(({ snapshot }) => snapshot?.model);
  const isStopped = useView(({ link }) => link === "stopped");
  const [models, setModels] = useState<{ provider: string; id: string; name?: string }[]>();
  // A stopped session has no stream to say which model it has.
  if (isStopped) return null;
  const name = current?.modelId ?? "No model";
  const load = () =>
    session.get<{ models: typeof models }>("/models").then((found) => setModels(found.models), toastError);
  const options = (models ?? []).map(({ provider, id, name: title = id }) => ({
    value: JSON.stringify({ provider, modelId: id }),
    label: (
      <>
        {title} <span className="muted">{provider}</span>
      </>
    ),
  }));
  const trigger = (
    <Button kind="quiet" aria-label={`Model: ${name}`}>
      <span className="clipped">{name}</span>
      <ChevronDown size={14} />
    </Button>
  );
  return (
    <Menu trigger={trigger} align="start" onOpen={load}>
      {options.length === 0 && (
        <p className="menu-note">{models ? "No model has credentials. Run pi-web login." : "Loading…"}</p>
      )}
      <MenuChoices
        value={JSON.stringify(current)}
        options={options}
        onChoose={(value) => session.act("/models", JSON.parse(value))}
      />
    </Menu>
  );
}

export function ThinkingPicker() {
  const session = useSession();
  const level = useView(({ snapshot }) => snapshot?.thinkingLevel);
  if (!level) return null;
  const choose = async (wanted: string) => {
    await session.post("/thinking", { level: wanted });
    const { thinkingLevel } = await session.get<{ thinkingLevel?: string }>("");
    if (thinkingLevel !== wanted) toast(`This model has no "${wanted}" thinking, so it uses "${thinkingLevel}".`);
  };
  const trigger = (
    <Button kind="quiet" aria-label={`Thinking: ${level}`}>
      <Brain size={15} />
      <span className="wide-only">{level}</span>
    </Button>
  );
  return (
    <Menu trigger={trigger} align="start">
      <MenuChoices
        value={level}
        options={THINKING_LEVELS.map((value) => ({ value, label: value }))}
        onChoose={(wanted) => choose(wanted).catch(toastError)}
      />
    </Menu>
  );
}

export function UsageMenu() {
  const session = useSession();
  const { tokens, cost = 0, contextUsage: context }: Stats = useView(({ snapshot }) => snapshot?.stats) ?? {};
  if (!tokens || tokens.input + tokens.output === 0) return null;
  const dollars = `$${cost.toFixed(cost < 1 ? 3 : 2)}`;
  const percent = typeof context?.percent === "number" ? `${Math.round(context.percent)}%` : "–";
  const rows = [
    [
      "Context",
      context?.tokens ? `${formatCount(context.tokens)} of ${formatCount(context.contextWindow)}` : "not known yet",
    ],
    ["Tokens in", formatCount(tokens.input)],
    ["Tokens from cache", formatCount(tokens.cacheRead)],
    ["Tokens out", formatCount(tokens.output)],
    ["Cost", dollars],
  ];
  const trigger = (
    <Button kind="quiet" aria-label={`Usage: ${percent} ${dollars}`} title="Context used, and cost">
      {percent} <span className="wide-only">{dollars}</span>
    </Button>
  );
  return (
    <Menu trigger={trigger}>
      {rows.map(([name, value]) => (
        <p key={name} className="menu-note">
          {name} <b>{value}</b>
        </p>
      ))}
      <MenuItem icon={Shrink} onSelect={() => session.act("/messages", { message: "/compact" })}>
        Compact the conversation
      </MenuItem>
    </Menu>
  );
}
