import { expect, test } from "vitest";
import { newMachine } from "../support/index.ts";
import { World } from "./world.ts";

test.runIf(process.platform === "linux")("a short run of chaos loses nothing", { timeout: 300_000 }, async () => {
  const world = new World(await newMachine(), { seed: "short" });
  await world.start();
  for (let round = 0; round < 8; round++) expect(await world.round(4)).toEqual([]);
  expect(await world.stop()).toEqual([]);
  expect(world.acknowledged).toBeGreaterThan(30);
});
