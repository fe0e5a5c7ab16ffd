import { defineTool, Type } from "@earendil-works/pi-coding-agent";
import { defineAgent, getAgentState, publishEvent } from "pi-web-runner/kit";

const notes = getAgentState();
const reply = (text: string) => ({ content: [{ type: "text" as const, text }], details: {} });

const saveNote = defineTool({
  name: "save_note",
  label: "Save note",
  description: "Keep one line for the next digest.",
  parameters: Type.Object({ line: Type.String() }),
  async execute(_id, { line }) {
    await notes.update<string[]>("notes", (lines = []) => [...lines, line]);
    return reply("Saved.");
  },
});

const readNotes = defineTool({
  name: "read_notes",
  label: "Read notes",
  description: "The lines kept since the last digest.",
  parameters: Type.Object({}),
  execute: async () => reply(JSON.stringify((await notes.get("notes")) ?? [])),
});

const sendDigest = defineTool({
  name: "send_digest",
  label: "Send digest",
  description: "Publish the digest, and forget the first `count` notes, which it covers.",
  parameters: Type.Object({ text: Type.String(), count: Type.Integer() }),
  async execute(_id, { text, count }) {
    await publishEvent({ type: "digest:ready", summary: "The daily digest", payload: { text } });
    await notes.update<string[]>("notes", (lines = []) => lines.slice(count));
    return reply("Sent.");
  },
});

export default defineAgent({
  systemPrompt: "You keep notes on what happens to a project, and sum them up once a day.",
  noTools: "builtin",
  customTools: [saveNote, readNotes, sendDigest],
  subscriptions: [
    {
      name: "activity",
      on: "webhook",
      spawn: { concurrency: 2 },
      prompt: "Something happened ({{externalType}}). Save one line about it with save_note.",
    },
    {
      name: "digest",
      on: "time:cron",
      cron: "0 9 * * 1-5",
      timezone: "Europe/London",
      prompt: "Read the notes and send a digest of them. If there are none, say so and send nothing.",
    },
  ],
});
