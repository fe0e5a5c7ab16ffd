import type { Sigil } from "../../protocol/sigils.ts";
import { SafeLink } from "../content/safe.tsx";
import { linkTo } from "../router.ts";
import { useAddOns, useServices } from "../services/store.ts";
import { NamedIcon } from "../ui/named-icon.tsx";
import { useLoad } from "../ui/use-load.ts";
import { Action } from "./action.tsx";
import { defOf, FRESH_FOR_MS, meaningOf, refresh, runOf } from "./meaning.ts";

const TONES = Object.entries({
  success: /^(ok|success|passed|done|open|merged|running)$/i,
  warning: /^(warn|warning|pending|skipped)$/i,
  danger: /^(error|failed|failure|blocked)$/i,
});

export default function Chip({ sigil, isLatest }: { sigil: Sigil; isLatest: boolean }) {
  const def = useAddOns(({ sigilDefs }) => defOf(sigil, sigilDefs));
  const run = useServices((list) => runOf(def, list));
  const builtInType = def?.serviceId ? undefined : def?.type;
  // Each answer draws the chip again, which is also what makes a countdown tick.
  useLoad(
    `${sigil.raw} ${def?.resolve} ${run}`,
    async () => def && refresh(sigil, def),
    def?.resolve ? FRESH_FOR_MS : builtInType === "countdown" ? 1000 : undefined,
  );
  if (builtInType === "action") return <Action sigil={sigil} isLatest={isLatest} />;
  const meaning = def && meaningOf(sigil, def);
  if (!meaning) return sigil.raw;

  const { title, url, status, description, author, image } = meaning;
  const chip = (
    <span
      className="sigil"
      data-tone={TONES.find(([, pattern]) => pattern.test(status ?? ""))?.[0]}
      title={[`${def.label} ${sigil.id}`, description, author, url].filter(Boolean).join("\n")}
    >
      {image?.startsWith("data:image/") ? (
        <img src={image} alt="" />
      ) : (
        def.icon && <NamedIcon name={def.icon} size={13} />
      )}
      {title}
      {status && status !== sigil.id && builtInType !== "error" && <small> {status}</small>}
    </span>
  );
  if (url) return <SafeLink href={url}>{chip}</SafeLink>;
  return builtInType === "session" && /^[\w-]+$/.test(sigil.id) ? <a {...linkTo(`/s/${sigil.id}`)}>{chip}</a> : chip;
}
