import * as z from "zod";
import { UiResponse } from "../protocol/agent.ts";
import { commands } from "../protocol/frames.ts";
import { Ack } from "../protocol/http.ts";
import { ACK, sessionEndpoint } from "./endpoint.ts";

export const extensionEndpoints = [
  sessionEndpoint(
    "GET /commands",
    {
      summary: "The commands, prompt templates and skills that a message can run",
      response: commands.get_commands.result,
    },
    ({ session }) => session.call("get_commands", {}),
  ),

  sessionEndpoint(
    "POST /ui-response",
    { summary: "Answer a dialog", body: UiResponse, response: Ack },
    async ({ session, body }) => {
      await session.bridges.dialogs.answer(body);
      return ACK;
    },
  ),

  sessionEndpoint(
    "GET /shortcuts",
    {
      summary: "The extensions' keyboard shortcuts",
      response: z.object({ shortcuts: commands.list_shortcuts.result }),
    },
    async ({ session }) => ({ shortcuts: await session.call("list_shortcuts", {}) }),
  ),

  sessionEndpoint(
    "POST /shortcuts",
    { summary: "Run a shortcut", body: commands.run_shortcut.params, response: Ack },
    async ({ session, body }) => {
      await session.call("run_shortcut", body);
      return ACK;
    },
  ),
];
