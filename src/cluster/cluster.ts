import type { EventEmitter } from "node:events";
import { setClockSkew } from "../events/ids.ts";
import { Alarm } from "../host/alarm.ts";
import { type Messages, NotHere, Peers, type Presence } from "../host/peers.ts";
import { shuttingDown } from "../host/process/spares.ts";
import { messageOf } from "../protocol/errors.ts";
import type { OwnerStore } from "../store/owners.ts";
import { Channel } from "./channel.ts";
import type { Lease, Member } from "./lease.ts";

const BEAT_MS = 1000;
const SWEEP_EVERY_BEATS = 5;
/** A host keeps a new session, which saves a hop, unless another has this much more of its room free. */
const SLACK = 0.25;
/** Not one of `Messages`: it asks the others to read `hosts` now. */
const LOOK = "look";

/** What the cluster needs to know of its own host. */
export interface Local {
  capacity: number;
  runners(): number;
  presence(): Presence;
}

/** A host's place among several on one PostgreSQL, for as long as one lease lasts. */
export class Cluster extends Peers {
  override readonly isShared = true;
  override isLeader = false;
  override isReady = false;
  local: Local = { capacity: 0, runners: () => 0, presence: () => ({ sessions: {}, dialogs: [] }) };

  readonly #channel: Channel;
  readonly #beats = new Alarm(
    () => this.#beat(),
    (error) => this.lease.lose(messageOf(error)),
  );
  #state: Member["state"] = "starting";
  #members: Member[] = [];
  #presence = "";
  #beatCount = 0;

  constructor(
    readonly lease: Lease,
    private readonly store: OwnerStore,
  ) {
    super();
    this.#channel = new Channel(lease, store);
    void lease.lost.then(() => {
      this.isLeader = this.isReady = false;
      return this.#beats.stop();
    });
  }

  async join(): Promise<void> {
    await this.#channel.listen(([type, ...args]) =>
      type === LOOK ? this.#beats.ring() : (this as EventEmitter).emit(String(type), ...args),
    );
    await this.#beats.ring();
  }

  override async begin(): Promise<void> {
    await this.#enter("ready");
    this.isReady = this.lease.isHeld;
  }

  /** It takes nothing new from here on. `stopLeading` must end what only a leader may do, before another starts it. */
  async drain(stopLeading: () => Promise<unknown>): Promise<void> {
    this.isLeader = this.isReady = false;
    await this.#enter("draining");
    await stopLeading();
    await this.lease.lead(false);
    await this.#enter("draining");
  }

  /** Whether any other host could take a session. */
  get hasOthers(): boolean {
    return this.#withMostRoom({ orSelf: false }) !== undefined;
  }

  isMember(number: number): boolean {
    return this.#members.some(({ lease }) => lease === number);
  }

  async leave(): Promise<void> {
    await Promise.race([this.#channel.idle(), this.lease.lost]);
    await this.lease.giveBack();
  }

  override async claim(sessionId: string): Promise<void> {
    for (;;) {
      const owner = await this.store.ownerOf(sessionId);
      if (!owner || owner.lease === this.lease.number) return;
      if (owner.lease && owner.url) throw new NotHere({ lease: owner.lease, url: owner.url });
      if (this.#state === "draining") this.assertRoom();
      if (await this.store.claim(sessionId, this.lease.number)) return;
    }
  }

  override release(sessionId: string): Promise<void> {
    return this.store.release(sessionId, this.lease.number);
  }

  override assertRoom(): void {
    const best = this.#withMostRoom({ orSelf: this.#state !== "draining" });
    if (!best) throw shuttingDown();
    if (best.lease !== this.lease.number) throw new NotHere(best);
  }

  override assertLeader(): void {
    if (!this.isLeader)
      throw new NotHere(this.#members.find(({ leads, lease }) => leads && lease !== this.lease.number));
  }

  override send<T extends keyof Messages>(
    to: "all" | "leader" | { sessionId: string },
    type: T,
    ...args: Messages[T]
  ): void {
    const target = async () => {
      if (to === "all") return to;
      if (to === "leader") return this.#members.find(({ leads }) => leads)?.lease;
      return (
        (await this.store.ownerOf(to.sessionId))?.lease ??
        this.#withMostRoom({ orSelf: this.#state !== "draining" })?.lease
      );
    };
    this.#channel.send(target, [type, ...args]);
  }

  override exclusive<T>(name: string, work: () => Promise<T>): Promise<T> {
    return this.store.exclusive(name, work);
  }

  override async presence(): Promise<Presence[]> {
    return (await this.store.presences(this.lease.number)).map((json) => JSON.parse(json));
  }

  async #enter(state: Member["state"]): Promise<void> {
    this.#state = state;
    await this.#beats.ring();
    this.#channel.send(async () => "all", [LOOK]);
  }

  async #beat(): Promise<number> {
    const { capacity, runners, presence } = this.local;
    const json = JSON.stringify(presence());
    const { members, skewMs } = await this.lease.renew(
      { state: this.#state, runners: runners(), capacity },
      json === this.#presence ? undefined : json,
    );
    const hasLostOne = this.#members.some((old) => !members.some(({ lease }) => lease === old.lease));
    this.#presence = json;
    this.#members = members;
    setClockSkew(skewMs);
    if (hasLostOne) this.emit("host_gone");

    const isNewLeader = this.#state === "ready" && !members.some(({ leads }) => leads) && (await this.lease.lead(true));
    if (isNewLeader && this.#state === "ready") {
      this.isLeader = true;
      for (const member of members) member.leads = member.lease === this.lease.number;
      this.#channel.send(async () => "all", [LOOK]);
      this.emit("leading");
    }
    if (this.isLeader && (isNewLeader || hasLostOne || ++this.#beatCount % SWEEP_EVERY_BEATS === 0)) this.emit("sweep");
    return Date.now() + BEAT_MS;
  }

  /** The one chosen counts a runner more until its next report, so that a burst is spread. */
  #withMostRoom({ orSelf }: { orSelf: boolean }): Member | undefined {
    const own = this.#members.find(({ lease }) => lease === this.lease.number);
    if (own)
      Object.assign(own, { capacity: this.local.capacity, runners: Math.max(own.runners, this.local.runners()) });
    const loadOf = (member: Member) => {
      const load = member.runners / Math.max(1, member.capacity);
      return member === own && load < 1 ? load - SLACK : load;
    };
    const candidates = this.#members.filter((member) => (member === own ? orSelf : member.state === "ready"));
    const [best] = candidates.sort((a, b) => loadOf(a) - loadOf(b) || Number(b === own) - Number(a === own));
    if (best) best.runners++;
    return best;
  }
}
