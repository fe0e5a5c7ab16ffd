import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { Alarm } from "../../host/alarm.ts";
import { toPreview } from "../../host/entries.ts";
import { newSession, workingFolder } from "../../host/new-session.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { SpawnSpec } from "../../protocol/events.ts";
import { invalid } from "../../protocol/validate.ts";
import type { NewSession } from "../../store/sessions.ts";
import type { SessionRow } from "../../store/tables.ts";
import type { Events } from "../events.ts";

/** Sessions that events start. Each exists from the moment of its event, and gets it when its queue has a free slot. */
export class Spawns {
  readonly #changed = new Set<string>();
  readonly alarm = new Alarm(
    () => this.#admitAll(),
    (error) => this.events.warn(`A session could not be started yet: ${messageOf(error)}`),
  );

  constructor(private readonly events: Events) {}

  /**
   * A session of the command's agent, or a child like its parent. With `field`, the spec is checked too: one that
   * was checked earlier may have lost its folder since, which then fails the delivery and not the event.
   */
  describe(
    spec: SpawnSpec,
    { parent, preview, field }: { parent?: SessionRow; preview?: string; field?: string },
  ): NewSession {
    const { settings } = this.events.sessions.host;
    const base = parent ?? newSession(settings.source.name, settings.sourcePath, settings.cwd);
    let cwd = resolve(base.cwd, spec.cwd ?? ".");
    if (field !== undefined && spec.runnerId !== undefined && spec.runnerId !== this.events.runnerId)
      throw invalid(`${field}runnerId`, `this host is ${this.events.runnerId}`);
    try {
      if (spec.cwd !== undefined) cwd = workingFolder(cwd);
    } catch (error) {
      if (field !== undefined) throw invalid(`${field}cwd`, messageOf(error));
    }
    return {
      id: randomUUID(),
      source: base.source,
      path: base.path,
      cwd,
      env: base.env,
      // The user vouched for the parent's folders, not for one that a model names.
      trust: cwd === base.cwd || base.trust === 0 ? base.trust : null,
      model: spec.model ? `${spec.model.provider}/${spec.model.id}` : base.model,
      thinking_level: spec.effort ?? parent?.thinking_level,
      parent_id: parent?.id,
      auto_close: spec.autoClose === false ? 0 : 1,
      preview: preview && toPreview(preview),
    };
  }

  /** Call when a queue has grown, or may have a slot free. */
  admit(queue: string): void {
    this.#changed.add(queue);
    void this.alarm.ring();
  }

  async #admitAll(): Promise<undefined> {
    const { sessions } = this.events;
    const { deliveries } = this.events.store;
    for (const queue of this.#changed) {
      this.#changed.delete(queue);
      try {
        await sessions.host.peers.exclusive(`queue ${queue}`, async () => {
          for (let row = await deliveries.admitNext(queue); row; row = await deliveries.admitNext(queue))
            sessions.ring(row.session_id);
        });
      } catch (error) {
        this.#changed.add(queue);
        throw error;
      }
    }
  }
}
