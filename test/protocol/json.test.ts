import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isTooDeep, toExactJson } from "../../src/protocol/json.ts";

const nested = (depth, inner) => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;

test("depth counts brackets, but not those in strings", async () => {
  const property = fc.property(fc.string({ unit: fc.constantFrom("[", "{", "]", '"', "\\", "a") }), (text) => {
    expect(isTooDeep(nested(200, JSON.stringify(text)))).toBe(false);
    expect(isTooDeep(nested(199, `${JSON.stringify(text)},[[]]`))).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});

test("any JSON value is written as it is", async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), (value) => toExactJson(value) === JSON.stringify(value)),
    { seed: 1 },
  );
});

const circle = {};
circle.self = circle;

test.each([
  [undefined, "the value is undefined"],
  [{ a: Number.NaN }, 'item "a" is NaN'],
  [[1, undefined], "item 1 is undefined"],
  [new Map(), "a Map"],
  [{ at: new Date() }, "a Date"],
  [1n, "a bigint"],
  [{ run() {} }, "a function"],
  [circle, "circular"],
])("what would come back as something else is refused (%#)", (value, message) => {
  expect(() => toExactJson(value)).toThrow(message);
});
