import { expect, test } from "vitest";
import { lifecycleOf } from "../../src/web/cards/lifecycle.ts";
import { previewOf } from "../../src/web/cards/preview.ts";

const nested = (levels) => (levels === 0 ? "bottom" : { down: nested(levels - 1) });

test("a preview is whole up to five levels, 128 nodes and 4,096 characters, and says when it is not", () => {
  expect(previewOf(nested(5))).toEqual({ text: expect.stringContaining("bottom"), isTruncated: false });
  expect(previewOf(nested(6))).toEqual({ text: expect.not.stringContaining("bottom"), isTruncated: true });
  expect(previewOf(Array(128).fill(0)).isTruncated).toBe(false);
  expect(previewOf(Array(129).fill(0))).toEqual({ text: expect.stringMatching(/\n127: 0$/), isTruncated: true });
  const long = previewOf(["x".repeat(5000)]);
  expect([long.text.length, long.isTruncated]).toEqual([4096, true]);
  expect(previewOf({ a: {}, b: [], c: null }).text).toBe("a: (Empty object)\nb: (Empty list)\nc: null");
});

test.each([
  ["task", null],
  ["message", { message: {} }],
  ["ask_question", { question: "Which?", options: [{}] }],
  ["plan_review", { title: "Paint", steps: "two" }],
  ["session_complete", { summary: "Done", exitReason: "constructor" }],
  ["escalation", { reason: "Why", original: {} }],
])("a malformed lifecycle:%s gets no card of its own", (name, payload) => {
  expect(lifecycleOf({ type: `lifecycle:${name}`, payload })).toBeUndefined();
});
