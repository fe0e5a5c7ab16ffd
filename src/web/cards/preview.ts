export const PREVIEW = { fieldsPerPage: 32, levels: 5, nodes: 128, chars: 4096 };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** What to say of a value that would otherwise be drawn as nothing. */
export function emptyLabel(value: unknown): string | undefined {
  if (value === "") return "Empty text";
  if (value === undefined) return "No value";
  if (Array.isArray(value)) return value.length === 0 ? "Empty list" : undefined;
  return isRecord(value) && Object.keys(value).length === 0 ? "Empty object" : undefined;
}

/** The start of `text`, with no half of a surrogate pair at its end. */
export function clip(text: string, chars: number): string {
  return text.length > chars ? text.slice(0, chars).replace(/[\ud800-\udbff]$/, "") : text;
}

/** Nested data as indented text. It stops at the limits, so a value of any size costs about the same. */
export function previewOf(root: unknown): { text: string; isTruncated: boolean } {
  const lines: string[] = [];
  let chars = 0;
  let isTruncated = false;

  function addChildren(parent: object, level: number): void {
    for (const key of Array.isArray(parent) ? parent.keys() : Object.keys(parent)) {
      if (lines.length >= PREVIEW.nodes || chars >= PREVIEW.chars) {
        isTruncated = true;
        return;
      }
      const value: unknown = Reflect.get(parent, key);
      const empty = emptyLabel(value);
      const isNested = !empty && typeof value === "object" && value !== null;
      const isTooDeep = isNested && level === PREVIEW.levels;
      const shown = isNested ? (isTooDeep ? "…" : "") : empty ? `(${empty})` : scalarText(value);
      const line = `${"  ".repeat(level - 1)}${key}: ${shown}`.trimEnd();
      lines.push(line);
      chars += line.length + 1;
      if (isTooDeep) isTruncated = true;
      else if (isNested) addChildren(value, level + 1);
    }
  }

  addChildren(Object(root), 1);
  const text = lines.join("\n");
  return { text: clip(text, PREVIEW.chars), isTruncated: isTruncated || text.length > PREVIEW.chars };
}

/** Quoted, so that a line break in it cannot pass for another field. */
function scalarText(value: unknown): string {
  return JSON.stringify(typeof value === "string" ? clip(value, PREVIEW.chars) : value);
}
