import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

let gc: NodeJS.GCFunction | undefined;

/** The flag is not left on: under it, V8 refuses the compiled code that Node comes with, and compiles Node anew. */
export function collectGarbage(options: NodeJS.GCOptions): void {
  if (!gc) {
    setFlagsFromString("--expose-gc");
    gc = runInNewContext("gc");
    setFlagsFromString("--no-expose-gc");
  }
  gc?.(options);
}
