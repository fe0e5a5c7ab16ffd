import { setTimeout as sleep } from "node:timers/promises";
import type { ServiceHandler } from "pi-web-runner/extension-sdk";
import { publishEvent } from "pi-web-runner/kit";

const ROOM = process.env.CHAT_URL ?? "http://127.0.0.1:3999/";

/** After a restart it reads the room from its start, and each message's `fireId` keeps it from coming twice. */
async function listen(isOver: () => boolean): Promise<void> {
  for (let seen = 0; !isOver(); await sleep(500)) {
    try {
      const messages = (await (await fetch(`${ROOM}?after=${seen}`)).json()) as {
        id: string;
        author: string;
        text: string;
      }[];
      for (const { id, author, text } of messages) {
        if (author !== "agent") await publishEvent({ type: "chat:message", payload: { author, text }, fireId: id });
        seen++;
      }
    } catch {
      console.warn(`Cannot read ${ROOM}. Is stand-in.mjs running?`);
      await sleep(5000);
    }
  }
}

export default {
  id: "chat",
  init(socket, { isShuttingDown }) {
    socket.on("service_message", ({ payload }) =>
      fetch(ROOM, { method: "POST", body: JSON.stringify({ author: "agent", text: payload.text }) }),
    );
    void listen(isShuttingDown);
  },
  dispose() {},
} satisfies ServiceHandler;
