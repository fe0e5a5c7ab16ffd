import { useEffect, useState } from "react";

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat("en");

/** How far off a time is. With `exact`, also the time itself, in the browser's zone. */
export function Time({ iso, exact = false }: { iso: string; exact?: boolean }) {
  const [, redraw] = useState({});
  useEffect(() => {
    const timer = setInterval(() => redraw({}), 10_000);
    return () => clearInterval(timer);
  }, []);
  const ms = Date.parse(iso) - Date.now();
  const [unit, size] = UNITS.find(([, length]) => Math.abs(ms) >= length) ?? [];
  const distance = unit ? relative.format(Math.round(ms / size), unit) : ms > 0 ? "in under a minute" : "just now";
  const clock = new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return (
    <time dateTime={iso} title={clock}>
      {exact ? `${distance} (${clock})` : distance}
    </time>
  );
}
