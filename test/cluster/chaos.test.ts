import { describe, expect, test } from "vitest";
import { World } from "../chaos/world.ts";
import { newMachine, postgresForAll, SKIP_POSTGRES } from "../support/index.ts";

describe.skipIf(SKIP_POSTGRES || process.platform !== "linux")("three hosts", () => {
  const it = postgresForAll();

  test("lose nothing in a short run of chaos", { timeout: 300_000 }, async () => {
    const world = new World(await newMachine(), { seed: "short", postgres: it.postgres });
    await world.start();
    for (let round = 0; round < 3; round++) expect(await world.round(4)).toEqual([]);
    expect(await world.stop()).toEqual([]);
    expect(world.acknowledged).toBeGreaterThan(0);
  });
});
