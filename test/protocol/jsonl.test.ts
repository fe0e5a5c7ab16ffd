import { once } from "node:events";
import { Readable } from "node:stream";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readFrames, wholeLines } from "../../src/protocol/jsonl.ts";

async function read(chunks) {
  const seen = { frames: [], strays: [] };
  const handlers = {
    onFrame: (frame) => seen.frames.push(frame),
    onStray: (text) => seen.strays.push(text),
    onOverflow() {},
  };
  await new Promise((resolve) => readFrames(Readable.from(chunks), handlers).on("end", resolve));
  return seen;
}

function* cut(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

const encode = (frames) => Buffer.from(frames.map((frame) => `${JSON.stringify(frame)}\n`).join(""));

test("frames survive being delivered byte by byte", async () => {
  const frames = [{ type: "a", text: "a\u2028b😀\r\n" }];
  expect((await read(cut(encode(frames), 1))).frames).toEqual(frames);
});

test("any frames survive any cutting", async () => {
  const frames = fc.array(
    fc.record({ type: fc.string(), text: fc.string({ unit: "binary" }) }, { noNullPrototype: true }),
  );
  const property = fc.property(frames, fc.integer({ min: 1, max: 50 }), async (sent, size) => {
    expect(await read(cut(encode(sent), size))).toEqual({ frames: sent, strays: [] });
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("lines that are not frames are reported, and an unfinished last one is dropped", async () => {
  const { frames, strays } = await read([
    Buffer.from('text\n\n7\n{"type":"a"}\r\n{"b":1}\nnull\n{"type":"b"}\n{"type":"c"'),
  ]);
  expect(frames).toEqual([{ type: "a" }, { type: "b" }]);
  expect(strays).toEqual(["text", "7", '{"b":1}', "null"]);
});

test("the parser is handed a long line once, so its cost is linear", async () => {
  const line = encode([{ type: "a", text: "x".repeat(20e6) }]);
  const chunks = await Readable.from(cut(line, 65_536)).pipe(wholeLines()).toArray();
  expect(chunks.map(({ length }) => length)).toEqual([line.length]);
});

test("a line past the limit is refused before it ends", async () => {
  const lines = wholeLines(10);
  lines.write("x".repeat(11));
  expect((await once(lines, "error"))[0].message).toBe("A frame is larger than 10 bytes.");
});

test("a line is held to the limit by the chunk that ends it too", async () => {
  const through = (last) =>
    Readable.from(["x".repeat(10), last])
      .pipe(wholeLines(10))
      .toArray();
  expect(String(await through("\n"))).toBe("xxxxxxxxxx\n");
  await expect(through("x\n")).rejects.toThrow("larger than 10 bytes");
});
