import type { Contribution } from "../../protocol/providers.ts";

/** What a provider returned from `onBeforeAgentStart`, checked, and without repeats. */
export function toContributions(returned: unknown): Contribution[] {
  const list = returned ?? [];
  if (!Array.isArray(list)) throw new TypeError("It must return an array of { text }");
  const keys = new Set<unknown>();
  return list.flatMap((item, at) => {
    const { text, placement = "append", order = 100, dedupeKey, summary, referencedArtifacts } = Object(item);
    if (typeof text !== "string") throw new TypeError(`Item ${at} has no text`);
    if (placement !== "prepend" && placement !== "append")
      throw new TypeError(`Item ${at}'s placement must be prepend or append`);
    if (!Number.isFinite(order)) throw new TypeError(`Item ${at}'s order must be a number`);
    if (keys.has(dedupeKey) || !text) return [];
    if (dedupeKey !== undefined) keys.add(dedupeKey);
    const artifacts = Array.isArray(referencedArtifacts) ? referencedArtifacts.map(Object) : undefined;
    return {
      text,
      placement,
      order,
      dedupeKey: dedupeKey && String(dedupeKey),
      summary: summary && String(summary),
      referencedArtifacts: artifacts?.map(({ id, type, label }) => ({
        id: String(id),
        type: String(type),
        label: String(label),
      })),
    };
  });
}

/** `contributions` come by provider id, then as returned. On either side, the lowest `order` is nearest the prompt's own text. */
export function withContributions(systemPrompt: string, contributions: readonly Contribution[]): string {
  const texts = (side: Contribution["placement"], direction: number) =>
    contributions
      .filter(({ placement }) => placement === side)
      .sort((a, b) => direction * (a.order - b.order))
      .map(({ text }) => text);
  const before = texts("prepend", -1);
  const lines = systemPrompt.split("\n");
  // The opening lines say who the agent is, and stay first.
  const opening = lines.splice(0, Math.min(3, Math.floor(lines.length / 4)));
  const block = before.length > 0 ? ["<!-- Provider Context -->", ...before, "<!-- End Provider Context -->"] : [];
  return [...opening, ...block, ...lines, ...texts("append", 1)].join("\n");
}
