import type { ProviderView } from "../../protocol/providers.ts";
import { Payload } from "../cards/payload.tsx";
import { SandboxedFrame } from "../services/docks.tsx";
import { Fold } from "../ui/fold.tsx";

export default function Views({ kind, views }: { kind: string; views: (ProviderView & { key: string })[] }) {
  return (
    <div className={`provider-${kind}s`}>
      {views.map(({ key, label, url, data }) => (
        <section key={key} aria-label={label}>
          <Fold className="card" summary={<b className="clipped">{label}</b>} opens>
            {url ? <SandboxedFrame title={label} url={url} /> : <Payload payload={data ?? {}} />}
          </Fold>
        </section>
      ))}
    </div>
  );
}
