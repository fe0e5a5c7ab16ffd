import { readFile } from "node:fs/promises";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Disposition, InboxItem, Trigger } from "../../protocol/agent.ts";
import { messageOf } from "../../protocol/errors.ts";
import { requireModel } from "../models.ts";
import { commandIn } from "../own-commands.ts";
import { toPiMessage } from "../past-message.ts";
import { beforeAppend } from "../pi.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

type Message = Parameters<AgentSession["agent"]["steer"]>[0];

/** The latest item. The host sends the next only when this one has been answered. */
interface Delivery {
  /** Absent for an event, which users do not clear. */
  id?: string;
  /** Present until pi has been given it. */
  cancel?(): void;
  /** An abort came while hooks held it, and is meant for the turn that it starts. */
  isAborted: boolean;
}

/**
 * Hands inbox items to pi. The transcript entry made from an item carries its id as `inboxId`,
 * which is how the host knows, even after a crash, that it arrived.
 */
export function inboxBridge(context: BridgeContext): Bridge {
  const { turn } = context;
  const itemIds = new WeakMap<object, string>();
  /** What waits in pi's queues, from us or from extensions. */
  const queued = new Map<Message, InboxItem["behavior"]>();
  let lastQueued: Message | undefined;
  let delivery: Delivery | undefined;
  let starting: InboxItem | undefined;

  /** pi stores and streams whatever fields a message has, and sends the model only its content. */
  const tag = (message: Message, { id, trigger, sender }: InboxItem) => {
    itemIds.set(message, id);
    Object.assign(message, { messageId: id }, trigger && { trigger }, sender && { sender });
  };

  /** Takes our items back out of pi's queues, and leaves there what extensions put in. */
  const takeBack = (session: AgentSession, keep: (message: Message) => boolean) => {
    const waiting = [...queued];
    queued.clear();
    const texts = session.clearQueue();
    for (const [message, behavior] of waiting) if (keep(message)) session.agent[behavior](message);
    return { ...texts, itemIds: waiting.flatMap(([message]) => itemIds.get(message) ?? []) };
  };

  // After an abort, or a replaced session, pi would leave queued messages where they are.
  turn.takeStranded = () => {
    const isOurs = (message: Message) => itemIds.has(message);
    return [...queued.keys()].some(isOurs) ? takeBack(context.session, (message) => !isOurs(message)).itemIds : [];
  };

  async function readImage(id: string): Promise<NonNullable<InboxItem["images"]>[number]> {
    const { path, attachment } = await context.host.ask("attachment_get", { id });
    return { type: "image", mimeType: attachment.mimeType, data: await readFile(path, "base64") };
  }

  /** Waits until pi can take a prompt, and gathers what it needs. */
  async function prepare(item: InboxItem) {
    const { images = [], imageIds = [] } = item;
    await context.started();
    if (commandIn(item, context)) return {};
    const all = [...images, ...(await Promise.all(imageIds.map(readImage)))];
    if (context.session.isCompacting && !context.session.isStreaming) await context.session.waitForIdle();
    // An extension's input handler may need no model, so a missing one only matters once pi refuses.
    const noModel = await requireModel(context).catch((error: unknown) => error);
    await context.started();
    return { images: all.length > 0 ? all : undefined, noModel };
  }

  /** The model is not given an event twice. */
  function withoutRepeat(item: InboxItem): InboxItem {
    const { trigger, reminder } = item;
    const isFirstCopy = (message: Message & { trigger?: Trigger }) =>
      message.trigger?.deliveryId === trigger?.deliveryId && !message.trigger?.retry;
    if (!trigger || !reminder || !context.session.messages.some(isFirstCopy)) return item;
    return { ...item, message: reminder, trigger: { ...trigger, payload: {}, prompt: undefined, retry: true } };
  }

  async function deliver(item: InboxItem): Promise<Disposition> {
    const { id, message, behavior } = item;
    const cancelled = Promise.withResolvers<undefined>();
    const current: Delivery = {
      id: item.trigger ? undefined : id,
      cancel: () => cancelled.resolve(undefined),
      isAborted: false,
    };
    delivery = current;
    const prepared = await Promise.race([prepare(item), cancelled.promise]);
    current.cancel = undefined;
    if (!prepared) return "handled";
    const command = commandIn(item, context);
    if (command) {
      turn.run(id, command);
      return "handled";
    }

    const { session, channel } = context;
    const isGuest = turn.isBusy;
    return new Promise((resolve, reject) => {
      let isAccepted = false;
      const preflightResult = (disposition: Disposition) => {
        isAccepted = true;
        turn.start();
        if (disposition === "handled") {
          channel.notify("command_start", { itemId: id, isGuest });
          channel.notify("command_end", { itemId: id });
        }
        if (disposition === "queued" && lastQueued) tag(lastQueued, item);
        if (disposition === "started") {
          starting = item;
          turn.stopWaiting();
          if (current.isAborted) void session.abort();
        }
        resolve(disposition);
      };
      session
        .prompt(message, { images: prepared.images, streamingBehavior: behavior, source: "rpc", preflightResult })
        .catch((error) => (isAccepted ? context.log.error(messageOf(error)) : reject(prepared.noModel ?? error)));
    });
  }

  return {
    attach(session) {
      const { agent } = session;
      for (const message of queued.keys()) if (!itemIds.has(message)) queued.delete(message);
      for (const behavior of ["steer", "followUp"] as const) {
        const enqueue = agent[behavior].bind(agent);
        agent[behavior] = (message) => {
          queued.set(message, behavior);
          lastQueued = message;
          enqueue(message);
        };
      }
      const prompt = agent.prompt.bind(agent) as (messages: Message[]) => Promise<void>;
      agent.prompt = ((messages: Message[]) => {
        const first = messages.find(({ role }) => role === "user");
        if (first && starting) tag(first, starting);
        starting = undefined;
        return prompt(messages);
      }) as typeof agent.prompt;
      session.subscribe((event) => {
        if (event.type !== "message_start") return;
        queued.delete(event.message);
        const id = itemIds.get(event.message);
        if (id) turn.taken.push(id);
      });
      beforeAppend(session.sessionManager, (entry) => {
        if (entry.type === "message") Object.assign(entry, { inboxId: itemIds.get(entry.message) });
      });
    },
    abort() {
      if (delivery && !context.session.isStreaming) delivery.isAborted = true;
    },
    commands: {
      async add_history({ messages }) {
        await context.started();
        const { session } = context;
        for (const past of messages) {
          const message = toPiMessage(past, session);
          if (past.id) itemIds.set(message, past.id);
          session.sessionManager.appendMessage(message);
        }
        session.refreshContext();
      },
      deliver: ({ item }) => deliver(withoutRepeat(item)),
      take_back: () => turn.takeStranded(),
      clear_queue() {
        const cancelledId = delivery?.cancel && delivery.id;
        if (cancelledId) delivery?.cancel?.();
        return { ...takeBack(context.session, ({ role }) => role !== "user"), cancelledId };
      },
    },
  };
}
