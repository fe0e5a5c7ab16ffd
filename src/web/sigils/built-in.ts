import type { ResolvedSigil } from "../../protocol/services.ts";
import type { Sigil } from "../../protocol/sigils.ts";

const UNITS = Object.entries({ d: 86_400, h: 3600, m: 60, s: 1 });

/** What a built-in sigil says. Nothing, if its id does not suit its type. */
export function builtIn({ type, id, params }: Sigil): ResolvedSigil | undefined {
  const number = /^\d+(\.\d+)?$/.test(id) ? Number(id) : undefined;
  const date = /^\d{4}-\d\d-\d\d/.test(id) && !Number.isNaN(Date.parse(id)) ? new Date(id) : undefined;
  const clock = date?.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const says = (title: string | undefined, more?: Partial<ResolvedSigil>) =>
    title ? { title, text: title, status: params.status, ...more } : undefined;
  switch (type) {
    case "cost":
      return says(
        number?.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: number < 1 ? 4 : 2 }),
      );
    case "duration":
      return says(number === undefined ? undefined : formatSeconds(number));
    case "time":
      return says(clock);
    case "countdown": {
      const left = Math.ceil((Number(date) - Date.now()) / 1000);
      return says(date && (left > 0 ? `in ${formatSeconds(left)}` : "Time is up"), { text: clock, description: clock });
    }
    case "link":
      return says(id, { url: id });
    case "status":
      return says(id, { status: id });
    case "error":
      return says(id, { status: "error" });
    case "action":
      return says([params.question, repliesOf({ id, params })?.join(" / ")].filter(Boolean).join(" "));
    default:
      return says(id);
  }
}

/** What an action's buttons send. One that takes typed text has none, and an unknown one has no list. */
export function repliesOf({ id, params }: Pick<Sigil, "id" | "params">): string[] | undefined {
  if (id === "confirm") return ["Yes", "No"];
  if (id === "input") return [];
  const options = new Set(params.options?.split(",").flatMap((option) => option.trim() || []));
  return id === "choose" && options.size > 0 ? [...options] : undefined;
}

function formatSeconds(seconds: number): string {
  if (seconds < 60) return `${Number(seconds.toFixed(2))}s`;
  return UNITS.map(([unit, size], at) => [Math.floor((seconds % (UNITS[at - 1]?.[1] ?? Infinity)) / size), unit])
    .filter(([count]) => count)
    .slice(0, 2)
    .map((part) => part.join(""))
    .join(" ");
}
