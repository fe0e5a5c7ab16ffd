import * as fc from "fast-check";
import { expect, test } from "vitest";
import { renderTemplate } from "../../src/events/delivery/message.ts";
import { passes, passesAll } from "../../src/events/routes/filters.ts";
import { RouteIndex } from "../../src/events/routes/route-index.ts";
import { nextTime, parseDuration } from "../../src/events/routes/time.ts";
import { templateProblem } from "../../src/protocol/template.ts";

const NOW = Date.parse("2027-03-01T23:30:00Z");
const SEEDED = { seed: 7, numRuns: 300 };
const at = (value) =>
  new Date(nextTime({ eventType: "time:at", params: { at: value } }, NOW)).toISOString().slice(0, 19);

function ticks(cron, timezone, from, count) {
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = nextTime({ eventType: "time:cron", params: { cron, timezone } }, time);
    return new Date(time).toISOString().slice(5, 16);
  });
}

test.each([
  ["2027-03-02T01:00:00+01:00", "2027-03-02T00:00:00"],
  ["2027-03-01T20:00-05:00", "2027-03-02T01:00:00"],
  ["9:05UTC", "2027-03-02T09:05:00"],
  ["23:45 utc", "2027-03-01T23:45:00"],
  [1_900_000_000, "2030-03-17T17:46:40"],
  ["1900000000000", "2030-03-17T17:46:40"],
  ["+1.5h", "2027-03-02T01:00:00"],
  [" 90 ", "2027-03-01T23:31:30"],
])("the time %s", (text, expected) => expect(at(text)).toBe(expected));

test.each([
  "2027-03-02T09:00:00",
  "2028-02-30T09:00:00Z",
  "2020-01-01T00:00:00Z",
  "25:00UTC",
  "tomorrow",
  "0s",
  "-5m",
  "5 minutes",
  "999999d",
  "",
  null,
])("%s is no time to fire at", (text) => expect(() => at(text)).toThrow("params.at"));

test.each(["* * * *", "* * * * * *", "0 0 30 2 *", "*/0 * * * *", "@daily", "0 9 * * 8", "5-1 * * * *"])(
  "the cron %s is refused",
  (cron) => expect(() => ticks(cron, undefined, "2027-01-01", 1)).toThrow("params.cron"),
);

test("a cron is in UTC unless it has a zone, where each daily time comes once across both clock changes", () => {
  expect(ticks("0 9 * * *", undefined, "2027-03-13", 2)).toEqual(["03-13T09:00", "03-14T09:00"]);
  expect(ticks("0 9 * * *", "America/New_York", "2027-03-13", 2)).toEqual(["03-13T14:00", "03-14T13:00"]);
  expect(ticks("30 2 * * *", "America/New_York", "2027-03-13", 3)).toEqual([
    "03-13T07:30",
    "03-14T07:00",
    "03-15T06:30",
  ]);
  expect(ticks("30 2 * * *", "Europe/Paris", "2027-10-30", 3)).toEqual(["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
  expect(ticks("0 * * * *", "Europe/Paris", "2027-10-30T23:30Z", 3)).toEqual([
    "10-31T00:00",
    "10-31T01:00",
    "10-31T02:00",
  ]);
});

test("a cron's day and weekday are alternatives unless one has a star", () => {
  expect(ticks("0 0 5 * 1", undefined, "2027-01-01", 3)).toEqual(["01-04T00:00", "01-05T00:00", "01-11T00:00"]);
  expect(ticks("0 0 */2 * 1", undefined, "2027-01-01", 2)).toEqual(["01-11T00:00", "01-25T00:00"]);
});

test("a duration is the sum of its parts, however it is spaced", async () => {
  const part = fc.tuple(
    fc.integer({ min: 1, max: 9999 }),
    fc.constantFrom(["s", 1], ["m", 60], ["H", 3600], ["d", 86_400]),
    fc.constantFrom("", " "),
  );
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
    const text = parts.map(([tenths, [unit], gap]) => `${tenths / 10}${gap}${unit}${gap}`).join("");
    expect(parseDuration(text)).toBe(parts.reduce((sum, [tenths, [, seconds]]) => sum + tenths * seconds * 100, 0));
  });
  await fc.assert(property, SEEDED);
});

test.each([
  [{ field: "n", value: "42" }, { n: 42 }, true],
  [{ field: "on", value: false }, { on: false }, true],
  [{ field: "n", value: 0 }, { n: "" }, false],
  [{ field: "n", value: "null" }, { n: null }, false],
  [{ field: "who", value: "Zoé" }, { who: "ZOE\u0301" }, true],
  [{ field: "who", value: "Ana", caseSensitive: true }, { who: "ana" }, false],
  [{ field: "a.b", value: 1 }, { "a.b": 1, a: { b: 2 } }, true],
  [{ field: "list.1.id", value: 2 }, { list: [{ id: 1 }, { id: 2 }] }, true],
  [{ field: "tags", value: "b" }, { tags: ["a", "b"] }, true],
  [{ field: "n", value: "4", op: "contains" }, { n: 42 }, false],
  [{ field: "constructor.name", value: "Object" }, {}, false],
])("the filter %j on %j is %s", (filter, payload, expected) => expect(passes(filter, payload)).toBe(expected));

test("the index finds every route that matches", async () => {
  const scalar = fc.constantFrom("a", "A", "ab", 1, "1", true);
  const value = fc.oneof(scalar, fc.array(scalar, { minLength: 1, maxLength: 2 }));
  const filter = fc.record({
    field: fc.constantFrom("x", "y", "z.x"),
    value,
    op: fc.constantFrom("eq", "contains"),
    caseSensitive: fc.boolean(),
  });
  const route = fc.record({
    eventType: fc.constant("a:b"),
    filters: fc.array(filter, { maxLength: 3 }),
    filterMode: fc.constantFrom("and", "or"),
  });
  const payload = fc.record({ x: value, y: value, z: fc.record({ x: value }) }, { requiredKeys: [] });
  const property = fc.property(fc.array(route, { minLength: 1 }), payload, ([removed, ...routes], data) => {
    const index = new RouteIndex();
    for (const one of [removed, ...routes]) index.add(one);
    index.delete(removed);
    const matching = (list) => new Set(list.filter((one) => passesAll(one, data)));
    expect(matching(index.candidates("a:b", data))).toEqual(matching(routes));
  });
  await fc.assert(property, SEEDED);
});

test("whatever a template quotes stays inside one fence", async () => {
  const text = fc
    .array(fc.constantFrom("</data>", "<data>", "<!-- trigger:", "{{x}}", "$&", "\n", "word", " "), { minLength: 1 })
    .map((parts) => parts.join(""));
  const property = fc.property(fc.oneof(text, fc.record({ deep: text })), (x) => {
    expect(renderTemplate("A {{ x }} B", { x })).toMatch(/^A (\w+|<data>[^<]*<\/data>) B$/);
  });
  await fc.assert(property, SEEDED);
  expect(["{{a.b}} {{größe}}", '{"a":{"b":1}}', "{{}}", "{{a b}}", "{{a"].map((one) => !templateProblem(one))).toEqual([
    true,
    true,
    false,
    false,
    false,
  ]);
});
