import * as z from "zod";
import { ModelRef, PiObject } from "../protocol/agent.ts";
import { PiWebError } from "../protocol/errors.ts";
import { commands } from "../protocol/frames.ts";
import { Ack, ErrorResponse } from "../protocol/http.ts";
import { ACK, sessionEndpoint } from "./endpoint.ts";

export const modelEndpoints = [
  sessionEndpoint(
    "GET /models",
    { summary: "The models that have credentials", response: commands.get_available_models.result },
    async ({ session, settings }) => {
      const { models } = await session.call("get_available_models", {});
      return { models: models.filter(({ provider }) => !settings.hiddenProviders.includes(provider)) };
    },
  ),

  sessionEndpoint(
    "POST /models",
    { summary: "Choose the session's model", body: ModelRef, response: Ack },
    async ({ session, body }) => {
      await session.call("set_model", body);
      await session.update({ model: `${body.provider}/${body.modelId}` });
      return ACK;
    },
  ),

  sessionEndpoint("POST /model", { summary: "Moved to /models", response: ErrorResponse, status: 410 }, () => {
    throw new PiWebError("ENDPOINT_MOVED", "Use POST /api/sessions/:id/models.");
  }),

  sessionEndpoint(
    "POST /thinking",
    { summary: "Choose the session's thinking level", body: commands.set_thinking_level.params, response: Ack },
    async ({ session, body }) => {
      await session.call("set_thinking_level", body);
      await session.update({ thinking_level: body.level });
      return ACK;
    },
  ),

  sessionEndpoint(
    "GET /state",
    { summary: "pi's view of the session", response: z.object({ state: PiObject }) },
    async ({ session }) => {
      const state = await session.call("get_state", {});
      // A model's headers may hold keys.
      return { state: { ...state, model: state.model && { ...state.model, headers: undefined } } };
    },
  ),

  sessionEndpoint(
    "GET /stats",
    { summary: "Tokens, cost and context use", response: z.object({ stats: PiObject }) },
    async ({ session }) => ({ stats: await session.call("get_session_stats", {}) }),
  ),
];
