import type { FileHandle } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { LongBody } from "../host/bridges/routes.ts";

const PIECE_BYTES = 512 * 1024;

/** Sends a body as fast as it is read, and closes it. If either end fails, the connection is cut. */
export async function sendBody(body: LongBody, outgoing: ServerResponse): Promise<void> {
  // With no buffer of its own, it takes a piece only when the last has left.
  const sink = new Writable({ highWaterMark: 0, write: (piece, _, done) => outgoing.write(piece, done) });
  outgoing.on("close", () => sink.destroy());
  try {
    await pipeline("fd" in body ? piecesOf(body) : body, sink);
    outgoing.end();
  } catch {
    outgoing.destroy();
  }
}

/** All in one buffer. New ones would have V8 stop the host for a full collection after every few megabytes. */
async function* piecesOf(file: FileHandle): AsyncIterable<Buffer> {
  try {
    const buffer = Buffer.allocUnsafe(Math.min(PIECE_BYTES, (await file.stat()).size));
    for (;;) {
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}
