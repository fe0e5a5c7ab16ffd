import type { ResolvedSigil, SigilDef } from "../../protocol/services.ts";
import { type Sigil, withPlainSigils } from "../../protocol/sigils.ts";
import { post } from "../api.ts";
import { useAddOns, useServices } from "../services/store.ts";
import { builtIn } from "./built-in.ts";

export const FRESH_FOR_MS = 30_000;
const MAX_CACHED = 1000;

const cache = new Map<string, { until: number; pid?: number; answer: Promise<unknown>; last?: ResolvedSigil }>();

export function defOf({ type }: Sigil, defs: SigilDef[] = []): SigilDef | undefined {
  return defs.find((def) => def.type === type) ?? defs.find(({ aliases }) => aliases?.includes(type));
}

/** Changes when the service starts again, and may then answer differently. */
export function runOf(def: SigilDef | undefined, { services } = useServices.getState()): number | undefined {
  return services?.find(({ id, status }) => id === def?.serviceId && status === "running")?.pid;
}

/** What the sigil stands for, as far as is known now. */
export function meaningOf(sigil: Sigil, def: SigilDef): ResolvedSigil | undefined {
  const { id, params } = sigil;
  const found = def.resolve ? cache.get(sigil.raw)?.last : def.serviceId ? { title: id, text: id } : builtIn(sigil);
  if (!found) return undefined;
  const url = [params.link, params.href, found.url].find((one) =>
    /^(https?:\/\/|pizzapi:\/\/panel\/)/i.test(one ?? ""),
  );
  const label = params.label || undefined;
  return { ...found, url, title: label ?? found.title, text: (def.resolve ? undefined : label) ?? found.text };
}

/** Asks the sigil's service, unless it was asked lately. */
export function refresh({ raw, type, id, params }: Sigil, def: SigilDef): Promise<unknown> {
  const known = cache.get(raw);
  const pid = runOf(def);
  if (!def.resolve || (known && known.until > Date.now() && known.pid === pid)) return Promise.resolve(known?.answer);
  const entry = {
    until: Date.now() + FRESH_FOR_MS,
    pid,
    last: known?.last,
    answer: post<{ sigil?: ResolvedSigil }>("/api/sigils/resolve", { type, id, params }).then(
      ({ sigil }): unknown => Object.assign(entry, { last: sigil }),
      () => {}, // What was known stays.
    ),
  };
  cache.delete(raw);
  cache.set(raw, entry);
  if (cache.size > MAX_CACHED) cache.delete(cache.keys().next().value ?? "");
  return entry.answer;
}

export function toPlainText(markdown: string): Promise<string> {
  return withPlainSigils(markdown, async (sigil) => {
    const def = defOf(sigil, useAddOns.getState().sigilDefs);
    return def && refresh(sigil, def).then(() => meaningOf(sigil, def)?.text);
  });
}
