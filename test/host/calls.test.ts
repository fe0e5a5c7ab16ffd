import { expect, test } from "vitest";
import { Calls } from "../../src/host/process/calls.ts";

test("each call fails at its own deadline, whichever was made first, and an answered one never does", async () => {
  const frames = [];
  const calls = new Calls((frame) => frames.push(frame));
  const expired = [];
  const start = performance.now();
  const make = (name, ms) => {
    const error = () => {
      expired.push(name);
      expect(performance.now() - start).toBeGreaterThanOrEqual(ms);
      return new Error(name);
    };
    return calls.make(name, {}, ms && { ms, error }).catch(({ message }) => `${message} failed`);
  };
  const [endless, distant, ...soon] = [
    make("endless"),
    make("distant", 600_000),
    make("second", 400),
    make("answered", 5),
    make("first", 20),
  ];
  calls.answer({ id: frames.find(({ type }) => type === "answered").id, success: true, data: "in time" });

  expect(await Promise.all(soon)).toEqual(["second failed", "in time", "first failed"]);
  calls.failAll(new Error("runner"));
  expect(await Promise.all([endless, distant])).toEqual(["runner failed", "runner failed"]);
  expect(expired.toSorted()).toEqual(["first", "second"]);
});
