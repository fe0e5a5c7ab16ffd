import { randomBytes } from "node:crypto";
import PQueue from "p-queue";
import { PiWebError } from "../../protocol/errors.ts";
import type { SpawnSpec, Webhook, WebhookInput } from "../../protocol/events.ts";
import { invalid } from "../../protocol/validate.ts";
import type { Events } from "../events.ts";
import { newId } from "../ids.ts";

export function eventTypeOf(name: string): string {
  const slug = name
    .toLowerCase()
    .replace(/[^a-z0-9_.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "");
  return `webhook:${slug || "unnamed"}`;
}

/** The addresses at which others publish events by signing them. */
export class Webhooks {
  readonly #changes = new PQueue({ concurrency: 1 });

  constructor(private readonly events: Events) {}

  all(): Promise<Webhook[]> {
    return this.events.store.webhooks.all();
  }

  async get(id: string): Promise<Webhook> {
    const webhook = await this.events.store.webhooks.get(id);
    if (!webhook) throw noWebhook(id);
    return webhook;
  }

  /** Absent if its variable is not set, and then every call is refused. */
  secretOf({ secret, secretEnv }: Webhook): string | undefined {
    return (secretEnv ? this.events.settings.env()[secretEnv]?.trim() : secret) || undefined;
  }

  create(input: WebhookInput): Promise<Webhook> {
    return this.#change(() => this.#save(newId("wh"), input));
  }

  update(id: string, changes: Partial<WebhookInput>): Promise<Webhook> {
    return this.#change(async () => {
      const old = changeable(await this.get(id));
      return this.#save(id, { ...old, ...(changes.secret && { secretEnv: undefined }), ...changes }, old);
    });
  }

  remove(id: string): Promise<void> {
    return this.#change(async () => {
      changeable(await this.get(id));
      await this.events.routes.remove(routeIdOf(id));
      await this.events.store.webhooks.delete(id);
    });
  }

  /** Makes these the webhooks of the agent's definition, each with its name for an id. Returns the names refused. */
  sync(wanted: readonly WebhookInput[], onRefused: (name: string, error: unknown) => void): Promise<string[]> {
    return this.#change(async () => {
      const declared = (await this.all()).filter((webhook) => webhook.declared);
      const refused: string[] = [];
      for (const { id } of declared)
        if (!wanted.some(({ name }) => name === id)) await this.events.store.webhooks.delete(id);
      for (const input of wanted) {
        const old = declared.find(({ id }) => id === input.name);
        await this.#save(input.name, { ...input, secret: old?.secret, declared: true }, old).catch((error) => {
          if (!(error instanceof PiWebError)) throw error;
          refused.push(input.name);
          onRefused(input.name, error);
        });
      }
      return refused;
    });
  }

  #change<T>(work: () => Promise<T>): Promise<T> {
    return this.#changes.add(() => this.events.sessions.host.peers.exclusive("webhooks", work));
  }

  async #save(id: string, input: WebhookInput & Pick<Webhook, "declared">, old?: Webhook): Promise<Webhook> {
    const { routes, store, spawns } = this.events;
    const eventType = eventTypeOf(input.name);
    // Otherwise the secret of one would reach the routes of the other.
    const twin = (await this.all()).find((other) => other.eventType === eventType && other.id !== id);
    if (twin) throw invalid("name", `the webhook ${twin.id} already publishes ${eventType}`);
    const webhook: Webhook = {
      ...input,
      id,
      eventType,
      path: `/api/webhooks/${id}/fire`,
      enabled: input.enabled ?? true,
      secret: input.secretEnv ? undefined : (input.secret ?? `whsec_${randomBytes(24).toString("base64")}`),
      createdAt: old?.createdAt ?? new Date().toISOString(),
    };
    const { runnerId, cwd, model, prompt, declared } = webhook;
    if (!declared && input.secretEnv !== old?.secretEnv && !this.secretOf(webhook))
      throw invalid("secretEnv", `${input.secretEnv} is not set in the host's environment or .env`);
    const spec: SpawnSpec = { runnerId: runnerId ?? undefined, cwd: cwd ?? undefined, model: model ?? undefined };
    spawns.describe(spec, { field: "" });

    await store.webhooks.put(webhook);
    if (!runnerId && !prompt) await routes.remove(routeIdOf(id));
    else {
      await routes.put(routeIdOf(id), (route) => ({
        deliverAs: "steer",
        ...route,
        eventType,
        target: { kind: "spawn", spec: { ...(route?.target.kind === "spawn" && route.target.spec), ...spec } },
        promptTemplate: prompt ?? undefined,
      }));
    }
    return webhook;
  }
}

export function noWebhook(id: string): PiWebError {
  return new PiWebError("NOT_FOUND", `There is no webhook "${id.slice(0, 100)}", or it is disabled.`);
}

function routeIdOf(webhookId: string): string {
  return `rt_wh_${webhookId}`;
}

function changeable(webhook: Webhook): Webhook {
  if (webhook.declared)
    throw new PiWebError("FORBIDDEN", "This webhook comes from the agent's definition. Change it there.");
  return webhook;
}
