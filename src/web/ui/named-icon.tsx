import { Square } from "lucide-react";
import { type ComponentType, lazy, Suspense } from "react";

const Shape = lazy<ComponentType<{ name: string; size: number }>>(() =>
  import("./icon-set.tsx").catch(() => ({ default: () => <Square size={16} /> })),
);

/** A Lucide icon by its kebab-case name. */
export function NamedIcon({ name = "", size = 16 }: { name?: string; size?: number }) {
  return (
    <Suspense fallback={<svg width={size} height={size} aria-hidden="true" />}>
      <Shape name={name} size={size} />
    </Suspense>
  );
}
