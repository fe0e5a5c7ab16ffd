import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BusyMap } from "../../src/protocol/busy-map.ts";
import { ROOT } from "../support/files.ts";

test("holds what a Map would, in the same order, across its copies", async () => {
  const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(20)), { minLength: 3000, maxLength: 3000 });
  await fc.assert(
    fc.property(steps, (all) => {
      const [busy, plain] = [new BusyMap(), new Map()];
      for (const [at, [isSet, key]] of all.entries()) {
        if (isSet) for (const map of [busy, plain]) map.set(key, at);
        else {
          expect(busy.take(key)).toBe(plain.get(key));
          plain.delete(key);
        }
      }
      expect(busy.entries()).toEqual([...plain]);
    }),
    { seed: 3, numRuns: 5 },
  );
});

test("lets what has passed through it die young", () => {
  const script = `import { BusyMap } from "./src/protocol/busy-map.ts";
    const map = new BusyMap();
    gc(), gc();
    const before = process.memoryUsage().heapUsed;
    for (let id = 0; id < 20_000; id++) map.set(id, Array(100).fill(id)), map.take(id - 20);
    gc({ type: "minor" });
    console.log((process.memoryUsage().heapUsed - before) / 2 ** 20, map.size);`;
  const printed = execFileSync(process.execPath, ["--expose-gc", "--input-type=module", "-e", script], { cwd: ROOT });
  const [keptMb, size] = String(printed).split(" ").map(Number.parseFloat);
  expect(size).toBe(20);
  expect(keptMb).toBeLessThan(3);
});
