import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import {
  createLogger,
  type ExtensionProvider,
  getSessionState,
  type ProviderContext,
  type ProviderInitContext,
} from "../../kit/index.ts";
import type { Contribution, ProviderInfo, ProviderView } from "../../protocol/providers.ts";
import { expand, variablesOf } from "../../protocol/variables.ts";
import { instantiate } from "../instantiate.ts";
import { toLoadError } from "../load-error.ts";
import type { Modules } from "../modules.ts";
import type { Guard } from "./guard.ts";

const HOOK_MS = 5000;
const START_MS = 10_000;
const ERROR_LIMIT = 3;
const ERRORS_KEPT = 20;

const MEMBERS = {
  context: ["onBeforeAgentStart"],
  lifecycle: ["onSessionStart", "onTurnEnd", "onSessionClose", "onSessionShutdown"],
  "ui-panel": ["panel", "sidebarWidgets", "sessionMetadataCards"],
  metadata: ["getSessionMetadata"],
} as const;

type HookName = (typeof MEMBERS)["context" | "lifecycle" | "metadata"][number];
export type Where = Omit<ProviderContext, "signal" | "timeoutMs" | "deadline">;

/** One provider in one session. Whatever it does wrong is recorded here, and goes no further. */
export class Provider {
  id: string;
  status: ProviderInfo["status"] = "failed";
  injected: Contribution[] = [];
  /** In a row. */
  failures = 0;
  #instance?: ExtensionProvider;
  #views: ProviderView[] = [];
  readonly #errors: ProviderInfo["errors"] = [];

  constructor(
    readonly file: string,
    private readonly guard: Guard,
    private readonly modules: Modules,
  ) {
    this.id = basename(dirname(file));
  }

  /** Returns whether it is a valid provider. */
  async load(): Promise<boolean> {
    try {
      const made = await this.guard.run(
        this.file,
        async () => instantiate(await this.modules.import(this.file, { afresh: true })),
        START_MS,
      );
      if (!Array.isArray(made.capabilities)) throw new Error("The default export has no capabilities");
      for (const capability of made.capabilities) {
        if (!Object.hasOwn(MEMBERS, capability))
          throw new Error(`"${capability}" is not one of ${Object.keys(MEMBERS).join(", ")}`);
        const members: readonly string[] = MEMBERS[capability as keyof typeof MEMBERS];
        if (!members.some((name) => name in made))
          throw new Error(`It declares "${capability}", and so needs ${members.join(" or ")}`);
      }
      this.#instance = made as unknown as ExtensionProvider;
      this.id = this.#instance.id;
    } catch (error) {
      this.note("load", error);
    }
    return this.#instance !== undefined;
  }

  async start(context: Omit<ProviderInitContext, "publishMetadata">, { sessionId, cwd }: Where): Promise<void> {
    const publishMetadata: ProviderInitContext["publishMetadata"] = (id, metadata) => {
      if (id !== sessionId) throw new Error("publishMetadata takes only this session's id");
      this.addMetadata(metadata);
    };
    try {
      await this.guard.run(this.file, () => this.#instance?.init({ ...context, publishMetadata }), START_MS);
      this.status = "active";
      this.#views = this.#instance?.capabilities.includes("ui-panel") ? this.#readViews(this.#instance, cwd) : [];
    } catch (error) {
      this.note(this.status === "active" ? "ui-panel" : "init", error);
    }
  }

  /** Calls a hook if it is declared, and hands its result to `use`, whose errors count as the hook's. */
  async call(
    name: HookName,
    event: unknown,
    where: Where,
    { ms = HOOK_MS, use = (_result: unknown) => {} } = {},
  ): Promise<void> {
    const instance = this.#instance;
    const hook = instance?.[name] as ((event: unknown, context: ProviderContext) => unknown) | undefined;
    const isDeclared = instance?.capabilities.some((capability) =>
      MEMBERS[capability].some((member) => member === name),
    );
    // One that is disabled still gets to clean up.
    const isParting = name === "onSessionShutdown" || name === "onSessionClose";
    if (!hook || !isDeclared || this.status === "failed" || (this.status === "disabled" && !isParting)) return;
    try {
      use(
        await this.guard.run(
          this.file,
          (signal) => hook.call(instance, event, { ...where, signal, timeoutMs: ms, deadline: Date.now() + ms }),
          ms,
        ),
      );
    } catch (error) {
      this.note(name, error);
      if (isParting || ++this.failures < ERROR_LIMIT) return;
      this.status = "disabled";
      this.log.error(`It is disabled until the session starts again, after ${ERROR_LIMIT} errors in a row.`);
    }
  }

  async dispose(): Promise<void> {
    if (this.status !== "failed")
      await this.guard
        .run(this.file, () => this.#instance?.dispose(), HOOK_MS)
        .catch((error) => this.note("dispose", error));
  }

  /** Kept in shared state, which stores and streams it. */
  addMetadata(metadata: unknown): void {
    const before = this.#metadata;
    const json = JSON.stringify({ ...before, ...Object(metadata) });
    if (json !== JSON.stringify(before)) getSessionState().set(`provider:${this.id}`, JSON.parse(json));
  }

  note(hook: string, error: unknown): void {
    const own = [...this.modules.files].filter((file) => file.startsWith(join(dirname(this.file), "/")));
    const { message } = toLoadError(error, [...new Set([this.file, ...own])]);
    if (this.#errors.push({ hook, message, ts: Date.now() }) > ERRORS_KEPT) this.#errors.shift();
    this.log.error(`${hook} failed: ${message}`);
  }

  describe(): ProviderInfo {
    const { id, file, status, injected } = this;
    const metadata = this.#metadata;
    const views = this.#views.map(({ data: key, ...view }) =>
      view.dir ? view : { ...view, data: Object.hasOwn(metadata, String(key)) ? metadata[String(key)] : metadata },
    );
    return {
      id,
      file,
      status,
      injected,
      metadata,
      views,
      capabilities: [...(this.#instance?.capabilities ?? [])],
      errors: this.#errors,
    };
  }

  get log() {
    return createLogger({ namespace: `provider:${this.id}` });
  }

  get #metadata(): Record<string, unknown> {
    return Object(getSessionState().get(`provider:${this.id}`));
  }

  /** Until they are described, views of values hold the key of those values. */
  #readViews(
    { panel, sidebarWidgets = [], sessionMetadataCards = [] }: ExtensionProvider,
    cwd: string,
  ): ProviderView[] {
    const all = [
      ...(panel
        ? [
            {
              kind: "panel",
              id: "panel",
              label: this.id,
              source: { dir: panel.dir ?? "./panel" },
              requires: panel.requires,
            },
          ]
        : []),
      ...sidebarWidgets.map((widget) => ({ ...widget, kind: "widget" })),
      ...sessionMetadataCards.map((card) => ({ ...card, kind: "card" })),
    ] as (Pick<ProviderView, "kind" | "id" | "label" | "requires"> & {
      source?: { dir?: string; endpoint?: string };
    })[];
    return all.flatMap(({ kind, id, label, source, requires }): ProviderView[] => {
      const view = { kind, id: String(id), label: String(label) };
      if (!source?.dir) return [{ ...view, data: basename(source?.endpoint ?? "") }];
      const dir = resolve(dirname(this.file), expand(source.dir, variablesOf(process.env, cwd)));
      if (existsSync(join(dir, "index.html")))
        return [{ ...view, dir: realpathSync(dir), requires: requires?.map(String) }];
      this.note("ui-panel", new Error(`${dir} has no index.html`));
      return [];
    });
  }
}
