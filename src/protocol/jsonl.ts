import { type Readable, Transform } from "node:stream";
import ndjson from "ndjson";
import { formatBytes, LIMITS } from "./limits.ts";

export interface Frame {
  type: string;
  [field: string]: unknown;
}

/** Reads `input` as a stream of frames. A line that is not one goes to `onStray`. */
export function readFrames(
  input: Readable,
  handlers: { onFrame(frame: Frame): void; onStray(text: string): void; onOverflow(error: Error): void },
): Readable {
  // By itself ndjson drops a bad line in silence or breaks the pipe over it, and takes `null` for the end.
  const parser = ndjson.parse({ strict: false }) as unknown as Transform & { mapper(line: string): unknown };
  const parseLine = parser.mapper.bind(parser);
  parser.mapper = (line) => {
    const value = parseLine(line) as Partial<Frame> | null | undefined;
    if (typeof value?.type === "string") return value;
    if (line.trim()) handlers.onStray(line);
    return undefined;
  };
  return input
    .pipe(wholeLines(LIMITS.frameBytes).on("error", handlers.onOverflow))
    .pipe(parser)
    .on("data", handlers.onFrame);
}

/**
 * Regroups bytes so that every chunk ends with a line feed, and drops an unfinished last line.
 * ndjson rescans an unfinished line on every chunk, which is quadratic; `readline` also splits at U+2028.
 */
export function wholeLines(maxLineBytes = Number.POSITIVE_INFINITY): Transform {
  let parts: Buffer[] = [];
  let bytes = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const end = chunk.lastIndexOf(0x0a) + 1;
      if (bytes + (end > 0 ? chunk.indexOf(0x0a) : chunk.length) > maxLineBytes)
        return done(new Error(`A frame is larger than ${formatBytes(maxLineBytes)}.`));
      if (end > 0) {
        this.push(bytes > 0 ? Buffer.concat([...parts, chunk.subarray(0, end)]) : chunk.subarray(0, end));
        parts = [];
        bytes = 0;
      }
      if (end < chunk.length) parts.push(chunk.subarray(end));
      bytes += chunk.length - end;
      done();
    },
  });
}
