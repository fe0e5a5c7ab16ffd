import type { StateEntry } from "../../protocol/agent.ts";
import { FLOOR_KEY } from "../../protocol/state-value.ts";
import type { Control } from "../../protocol/stream.ts";
import type { Runner } from "../process/runner.ts";
import type { Session } from "../session.ts";
import type { Bridge, FrameHandlers } from "./bridge.ts";

/** Stores the runner's state writes, and only then streams them, so that no client sees a `rev` that could be lost. */
export class StateBridge implements Bridge {
  readonly #entries = new Map<string, StateEntry>();
  readonly #versionHanded = new WeakMap<Runner, number>();
  #version = 0;
  #reading?: Promise<void>;

  readonly frames: FrameHandlers = {
    state: ({ entries }) =>
      this.session.host.store.state.write(this.session.id, entries, (stored) => {
        this.#version++;
        for (const entry of stored) {
          this.#entries.set(entry.key, entry);
          this.session.stream.control(toControl(entry));
        }
      }),
    state_pruned: async ({ floor }) => {
      await this.session.host.store.state.prune(this.session.id, floor);
      this.#version++;
      for (const { key, json } of this.#entries.values()) if (json === undefined) this.#entries.delete(key);
      this.#entries.set(FLOOR_KEY, { key: FLOOR_KEY, rev: floor });
    },
  };

  constructor(private readonly session: Session) {}

  /** Read from the store when first needed. */
  async entries(): Promise<ReadonlyMap<string, StateEntry>> {
    this.#reading ??= this.session.host.store.state.list(this.session.id).then(
      (stored) => {
        for (const entry of stored) this.#entries.set(entry.key, entry);
      },
      (error) => {
        this.#reading = undefined;
        throw error;
      },
    );
    await this.#reading;
    return this.#entries;
  }

  async handTo(runner: Runner): Promise<StateEntry[]> {
    const entries = await this.entries();
    this.#versionHanded.set(runner, this.#version);
    return [...entries.values()];
  }

  async changedSinceHandedTo(runner: Runner): Promise<StateEntry[] | undefined> {
    return this.#versionHanded.get(runner) === this.#version ? undefined : this.handTo(runner);
  }

  picture(): Control[] {
    return [...this.#entries.values()].filter(({ key }) => key !== FLOOR_KEY).map(toControl);
  }
}

function toControl({ key, rev, json }: StateEntry): Control {
  return { control: "state", key, rev, ...(json === undefined ? { deleted: true } : { value: JSON.parse(json) }) };
}
