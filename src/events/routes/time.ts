import { Cron } from "croner";
import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import { type EventRoute, Template, type TriggerDef } from "../../protocol/events.ts";
import { invalid, validate } from "../../protocol/validate.ts";

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const LONGEST_MS = 100 * 366 * UNIT_MS.d;

type Timed = Pick<EventRoute, "eventType" | "params">;

/** Each kind of schedule: the param that sets it, and its first time after `now`. */
const KINDS: Record<
  string,
  { label: string; param: string; help: string; first(text: string, now: number, zone: string): number }
> = {
  "time:timer_fired": {
    label: "After a delay",
    param: "duration",
    help: "Seconds, or the likes of 90s, 1.5h and 1d 6h",
    first: (text, now) => now + parseDuration(text),
  },
  "time:at": {
    label: "At a time",
    param: "at",
    help: "An ISO time with Z or an offset, 14:30UTC, an epoch time, or +2h",
    first: parseInstant,
  },
  "time:cron": {
    label: "On a schedule",
    param: "cron",
    help: "Minute, hour, day, month and weekday, such as 0 9 * * 1-5",
    first: nextTick,
  },
};

const Common = z.object({
  params: z.object({
    message: Template.optional(),
    label: z.string().max(200).optional(),
    timezone: z.string().refine(isTimeZone, "must be an IANA zone, such as Europe/Paris").default("UTC"),
  }),
});

export const TIME_TRIGGERS: TriggerDef[] = Object.entries(KINDS).map(([type, { label, param, help }]) => {
  const text = (name: string, description: string) => ({ name, label: name, type: "string" as const, description });
  return {
    type,
    label,
    params: [
      { ...text(param, help), required: true },
      ...(param === "cron" ? [text("timezone", "Such as Europe/Paris; UTC by default")] : []),
      text("message", "What the agent is to do then"),
      text("label", "A name for people to read"),
    ],
  };
});

export function isSchedule({ eventType }: Timed): boolean {
  return Object.hasOwn(KINDS, eventType);
}

/** The params that decide when it fires. */
export function timingOf({ eventType, params = {} }: Timed): Record<string, unknown> {
  const param = KINDS[eventType]?.param ?? "";
  return { [param]: params[param], timezone: params.timezone };
}

export function checkCommonParams({ params = {} }: Timed): { timezone: string } {
  return validate(Common, { params }).params;
}

/** When a schedule next fires after `now`. One that never would is refused. */
export function nextTime(route: Timed, now: number): number {
  const { param = "", help, first } = KINDS[route.eventType] ?? {};
  const { timezone } = checkCommonParams(route);
  const value = route.params?.[param];
  try {
    if (!first || !["string", "number"].includes(typeof value) || String(value).length > 200)
      throw new Error("it is missing");
    if (param !== "cron" && route.params?.timezone !== undefined) throw new Error("only time:cron takes a timezone");
    const time = first(String(value).trim(), now, timezone);
    if (!(time > now)) throw new Error("that time has passed");
    if (time > now + LONGEST_MS) throw new Error("that is over 100 years away");
    return time;
  } catch (error) {
    throw invalid(`params.${param}`, `${messageOf(error).replace(/^CronPattern: |\.$/g, "")}. Expected: ${help}.`);
  }
}

export function parseDuration(text: string): number {
  const spelt = (/^\d+$/.test(text) ? `${text}s` : text).toLowerCase();
  if (!/^((\d+(\.\d+)?|\.\d+) *[smhd] *)+$/.test(spelt)) throw new Error(`"${text}" is not a duration`);
  const parts = [...spelt.matchAll(/([\d.]+) *([smhd])/g)];
  const ms = Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MS[unit as "s"], 0));
  if (ms <= 0) throw new Error("it must be longer than nothing");
  return ms;
}

function parseInstant(text: string, now: number): number {
  if (/^\d{10,13}$/.test(text)) return Number(text) * (text.length === 13 ? 1 : 1000);
  const [, hour, minute] = /^(\d\d?):(\d\d) ?UTC$/i.exec(text) ?? [];
  if (hour) return nextTick(`${minute} ${hour} * * *`, now, "UTC");
  if (!/^\d{4}-/.test(text)) return now + parseDuration(text.replace(/^\+/, ""));
  // `Date.parse` would take 30 February, and read a time with no offset as local.
  const withSeconds = text.replace(/(T\d\d:\d\d)(?!:)/, "$1:00");
  if (!z.iso.datetime({ offset: true }).safeParse(withSeconds).success) throw new Error(`"${text}" is not a time`);
  return Date.parse(withSeconds);
}

function nextTick(pattern: string, now: number, timezone: string): number {
  const fields = pattern.split(/\s+/);
  if (fields.length !== 5 || /[:?]/.test(pattern)) throw new Error(`"${pattern}" is not five cron fields`);
  // As in every crontab, the day and the weekday are alternatives unless one of them has a star.
  const domAndDow = `${fields[2]}${fields[4]}`.includes("*");
  const next = new Cron(fields.join(" "), { timezone, domAndDow, sloppyRanges: true }).nextRun(new Date(now));
  if (!next) throw new Error("no date matches it");
  return next.getTime();
}

function isTimeZone(timeZone: string): boolean {
  try {
    return !!new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    return false;
  }
}
