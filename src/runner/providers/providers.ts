import { randomUUID } from "node:crypto";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CHANNELS, type PizzaPiSocket, type ServiceEnvelope } from "../../kit/extension-sdk.ts";
import { publishEvent } from "../../kit/index.ts";
import type { BridgeContext } from "../bridges/bridge.ts";
import type { UserConfig } from "../user-config.ts";
import { toContributions, withContributions } from "./context.ts";
import { Guard } from "./guard.ts";
import { Provider, type Where } from "./provider.ts";

/** Of the three seconds that a runner has to shut down. */
const CLOSE_MS = 2500;

/** A session's extension providers, which are made anew at each of its starts. Their hooks run side by side. */
export class Providers {
  /** By id. */
  current: Provider[] = [];
  /** Whether it is the host that is ending the runner, and not the agent. */
  isClosedByHost = false;
  readonly #guard: Guard;

  constructor(
    private readonly files: readonly string[],
    private readonly configs: readonly UserConfig[],
    private readonly context: BridgeContext,
  ) {
    this.#guard = new Guard((atWork) => {
      context.channel.notify("providers_at_work", { files: atWork });
      context.channel.flush();
    });
  }

  register(api: ExtensionAPI): void {
    let prompt = { promptId: "", turnId: 0 };
    const inPrompt = (ctx: ExtensionContext) => ({ ...whereIs(ctx), ...prompt, isFirstTurn: prompt.turnId === 0 });

    api.on("session_start", async ({ reason, previousSessionFile }, ctx) => {
      const where = whereIs(ctx);
      const { provider = "unknown", id, name } = ctx.model ?? {};
      const event = { reason, previousSessionFile, model: provider === "unknown" ? undefined : { provider, id, name } };
      await this.#start(api, where);
      await this.#each(async (one) => {
        await one.call("onSessionStart", event, where);
        await refreshMetadata(one, where);
      });
    });

    api.on("before_agent_start", async (event, ctx) => {
      prompt = { promptId: randomUUID(), turnId: 0 };
      const { systemPrompt } = event;
      const { prompt: text = "", images } = event as { prompt?: string; images?: unknown[] };
      await this.#each((one) => {
        one.injected = [];
        const use = (returned: unknown) => {
          one.injected = toContributions(returned);
          if (one.injected.length > 0) one.failures = 0;
        };
        return one.call("onBeforeAgentStart", { prompt: text, images, systemPrompt }, inPrompt(ctx), { use });
      });
      const contributions = this.current.flatMap(({ injected }) => injected);
      return contributions.length > 0 ? { systemPrompt: withContributions(systemPrompt, contributions) } : undefined;
    });

    api.on("turn_end", async ({ turnIndex, message, toolResults }, ctx) => {
      prompt.turnId++;
      const event = {
        turnIndex,
        message: { role: message.role, content: JSON.stringify(Object(message).content) },
        toolResults: toolResults.map(({ toolName, content, isError }) => ({
          name: toolName,
          output: JSON.stringify(content),
          isError,
        })),
      };
      await this.#each(async (one) => {
        const use = () => {
          one.failures = 0;
        };
        await one.call("onTurnEnd", event, inPrompt(ctx), { use });
        if (toolResults.length === 0) await refreshMetadata(one, whereIs(ctx));
      });
    });

    api.on("session_shutdown", async ({ reason, targetSessionFile }, ctx) => {
      const where = whereIs(ctx);
      const closing = { reason: this.isClosedByHost ? "close" : "complete", sessionFile: where.sessionFile };
      await this.#each(async (one) => {
        const use = (result: unknown) =>
          result && one.log.info(String(Object(result).label ?? "Closed"), Object(result).jobRef);
        if (reason === "quit") await one.call("onSessionClose", closing, where, { ms: CLOSE_MS, use });
        await one.call("onSessionShutdown", { reason, targetSessionFile }, where);
        await one.dispose();
      });
    });
  }

  async #start(api: ExtensionAPI, where: Where): Promise<void> {
    const configOf = ({ id }: Provider) =>
      Object.assign({}, ...this.configs.map(({ providers }) => Object(providers)[id]));
    const isEnabled = (one: Provider) => configOf(one).enabled !== false;
    // By its folder's name first, so that one which is turned off is not even imported.
    const found = this.files.map((file) => new Provider(file, this.#guard, this.context.modules)).filter(isEnabled);
    const load = (one: Provider) =>
      this.context.request.hosted?.blockedProviders.includes(one.file)
        ? one.note(
            "load",
            new Error("It is left out until the next reload, as it was at work when the session blocked"),
          )
        : one.load();
    const areValid = await Promise.all(found.map(load));
    const valid = found.filter((one, at) => areValid[at] && isEnabled(one));
    this.current = found.filter(isEnabled).sort((a, b) => (a.id < b.id ? -1 : Number(a.id > b.id)));

    const start = async (one: Provider) => {
      const first = valid.find(({ id }) => id === one.id);
      if (first !== one) return one.note("load", new Error(`${first?.file} already has the id "${one.id}"`));
      const fireTrigger = async (sessionId: string, type: string, payload?: Record<string, unknown>) => {
        const fired = publishEvent({ type, payload, sessionId, deliverAs: "followUp" });
        await fired.catch((error) => one.note("fireTrigger", error));
      };
      await one.start({ config: configOf(one), fireTrigger, socket: socketOn(api) }, where);
    };
    await Promise.all(valid.map(start));
  }

  async #each(action: (provider: Provider) => Promise<void>): Promise<void> {
    await Promise.all(this.current.map(action));
  }
}

function refreshMetadata(provider: Provider, where: Where): Promise<void> {
  return provider.call("getSessionMetadata", where.sessionId, where, {
    use: (metadata) => provider.addMetadata(metadata),
  });
}

function whereIs({ sessionManager, cwd }: ExtensionContext): Where {
  return {
    sessionId: process.env.PI_WEB_SESSION_ID ?? sessionManager.getSessionId(),
    sessionFile: sessionManager.getSessionFile(),
    cwd,
  };
}

function socketOn({ events }: ExtensionAPI): PizzaPiSocket {
  const cancels = new Map<unknown, () => void>();
  return {
    on: (event, listener) =>
      event === "service_message" &&
      cancels.set(
        listener,
        events.on(CHANNELS.fromService, (message) => listener(message as ServiceEnvelope)),
      ),
    off: (_event, listener) => cancels.get(listener)?.(),
    emit: (event, message) => event === "service_message" && events.emit(CHANNELS.toService, message),
  };
}
