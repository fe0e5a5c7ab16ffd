import { lazy, Suspense } from "react";
import { useAddOns } from "../services/store.ts";
import { Boundary } from "../ui/boundary.tsx";

const Views = lazy(() => import("./views.tsx"));

/** The providers' views of one kind. Their code is loaded only if there are some. */
export function ProviderSlot({ kind }: { kind: "widget" | "card" }) {
  const views = useAddOns(({ providers }) => providers)?.flatMap(({ id, views: all }) =>
    all.filter((view) => view.kind === kind).map((view) => ({ ...view, key: `${id} ${view.id}` })),
  );
  if (!views?.length) return null;
  return (
    <Boundary>
      <Suspense>
        <Views kind={kind} views={views} />
      </Suspense>
    </Boundary>
  );
}
