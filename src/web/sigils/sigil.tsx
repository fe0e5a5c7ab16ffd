import { createContext, lazy, Suspense, useContext } from "react";
import type { SigilToken } from "./lexer.ts";

const Chip = lazy(() => import("./chip.tsx"));

/** The message that a sigil is in. Outside of one, as in an approval, it stays as it was written. */
export const SigilScope = createContext<"streaming" | "latest" | "earlier" | undefined>(undefined);

export function SigilText({ token: { sigil, mayBeCode } }: { token: SigilToken }) {
  const scope = useContext(SigilScope);
  if (!scope || (mayBeCode && scope === "streaming")) return sigil.raw;
  return (
    <Suspense fallback={sigil.raw}>
      <Chip sigil={sigil} isLatest={scope === "latest"} />
    </Suspense>
  );
}

export async function plainText(markdown: string): Promise<string> {
  return markdown.includes("[[") ? (await import("./meaning.ts")).toPlainText(markdown) : markdown;
}
