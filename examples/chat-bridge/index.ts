// node stand-in.mjs, then pi-web . and: curl localhost:3999 -d '{"author":"me","text":"Hello"}'
import { sendServiceMessage } from "pi-web-runner/extension-sdk";
import { defineMinimalAgent, type ExtensionFactory } from "pi-web-runner/kit";

/** Posts the reply to each message from the room, and nothing that is said in the web chat. */
const postReplies: ExtensionFactory = (pi) => {
  let isForRoom = false;
  pi.events.on("chat:message", () => {
    isForRoom = true;
  });
  pi.on("message_end", ({ message }) => {
    if (!isForRoom || message.role !== "assistant" || message.stopReason !== "stop") return;
    isForRoom = false;
    sendServiceMessage(pi, "chat", "post", {
      text: message.content.map((part) => (part.type === "text" ? part.text : "")).join(""),
    });
  });
};

export default defineMinimalAgent({
  systemPrompt: "You are in a chat room. Be brief.",
  extensions: [postReplies],
  subscriptions: [{ name: "room", on: "chat:message", prompt: "Reply to {{author}}." }],
});
