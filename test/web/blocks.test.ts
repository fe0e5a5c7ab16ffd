import * as fc from "fast-check";
import { expect, test } from "vitest";
import { NO_BLOCKS, toBlocks } from "../../src/web/content/blocks.ts";
import { pieces } from "../../src/web/content/pieces.ts";

const shapeOf = ({ settled, rest }) =>
  [...settled, ...rest].filter(({ type }) => type !== "space").map(({ type, raw }) => [type, raw.trim()]);

test("Markdown read as it grows gives the same blocks as when read whole", async () => {
  const line = fc.constantFrom(
    "text",
    "",
    "",
    "# head",
    "- item",
    "1. item",
    "  more",
    "```",
    "> quote",
    "| a |",
    "|---|",
    "---",
    "    code",
    "<div>",
  );
  const property = fc.property(
    fc.array(line, { maxLength: 40, size: "max" }),
    fc.integer({ min: 1, max: 9 }),
    (lines, step) => {
      const text = lines.join("\n");
      let blocks = NO_BLOCKS;
      for (let end = step; end < text.length + step; end += step) blocks = toBlocks(text.slice(0, end), blocks);
      expect(shapeOf(blocks)).toEqual(shapeOf(toBlocks(text, NO_BLOCKS)));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each(["word ", "line\n", "😀", "a😀"])("long text of %j is cut into whole, bounded pieces", (unit) => {
  const text = unit.repeat(5000);
  const found = pieces(text);
  expect(found.join("")).toBe(text);
  expect(found.filter((piece) => piece.length > 4000 || !piece.isWellFormed())).toEqual([]);
});
