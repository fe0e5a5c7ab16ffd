import { expect, test } from "vitest";
import {
  defineAgent,
  defineMinimalAgent,
  getSessionState,
  minimalAgentPreset,
  SESSION_STATE_SEAM_KEY,
} from "../dist/kit.js";

test("defineAgent returns its argument, and defineMinimalAgent overrides the preset field by field", () => {
  const definition = {};
  expect(defineAgent(definition)).toBe(definition);
  expect(defineMinimalAgent({ noTools: "builtin" })).toEqual({ ...minimalAgentPreset, noTools: "builtin" });
});

test("outside a runner, session state is inert", () => {
  const state = getSessionState();
  state.set("a", 1);
  state.delete("b");
  expect([state.available, state.get("a"), state.snapshot()]).toEqual([false, undefined, {}]);
});

test("session state goes through the seam of the scope that it is given", () => {
  const values = new Map();
  const state = getSessionState({ [SESSION_STATE_SEAM_KEY]: values });
  state.set("a", 1);
  expect([state.available, values.get("a"), state.get("a")]).toEqual([true, 1, 1]);
});
