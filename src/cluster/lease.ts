import { Kysely } from "kysely";
import pg from "pg";
import type { Peer } from "../host/peers.ts";
import { messageOf } from "../protocol/errors.ts";
import { migrate } from "../store/migrations.ts";
import { connectionOptions, postgresDialect, unavailable } from "../store/postgres.ts";
import type { Tables } from "../store/tables.ts";

const LEASE_MS = 6000;
/** A host gives up this long after asking for its last renewal, and so well before another can take its sessions. */
const GIVE_UP_MS = 4500;
const UNTIL = `clock_timestamp() + interval '${LEASE_MS} milliseconds'`;

export interface Member extends Peer {
  state: "starting" | "ready" | "draining";
  leads: boolean;
  runners: number;
  capacity: number;
}

/**
 * A host's row in `hosts`, kept alive by the database's clock. Sessions refer to their owner's row and each write
 * checks for it, so deleting one that has expired both frees its sessions and fences off its late writes.
 */
export class Lease {
  readonly #lost = Promise.withResolvers<string>();
  /** Settles with the reason. A lease that is lost never comes back: the host takes a new one. */
  readonly lost = this.#lost.promise;
  #validUntil = 0;
  #timer?: NodeJS.Timeout;

  private constructor(
    /** Renewals and notifications have a connection to themselves, so that no query can hold them up. */
    readonly client: pg.Client,
    readonly number: number,
    /** Where other hosts reach this one. */
    readonly url: string,
  ) {
    client.on("error", (error) => this.lose(messageOf(error)));
  }

  /** `urlFor` gets the address from which this machine reaches the database. `former` is this host's last lease. */
  static async take(database: string, urlFor: (localAddress?: string) => string, former?: number): Promise<Lease> {
    const client = new pg.Client(connectionOptions(database)).on("error", () => {});
    try {
      await client.connect();
      await migrateOnce(client, database);
      const url = urlFor(Object(client.connection.stream).localAddress);
      if (former) await client.query("delete from hosts where lease = $1", [former]);
      const askedAt = performance.now();
      const { rows } = await client.query(`insert into hosts (url, expires_at) values ($1, ${UNTIL}) returning lease`, [
        url,
      ]);
      const lease = new Lease(client, rows[0].lease, url);
      lease.#extend(askedAt);
      return lease;
    } catch (error) {
      client.end().catch(() => {});
      return unavailable(error);
    }
  }

  /** Asked before each request too, since after a pause one may come before the timer. */
  get isHeld(): boolean {
    return performance.now() < this.#validUntil;
  }

  /** Returns the hosts, this one among them, and how far the database's clock is ahead of this machine's. */
  async renew(own: Pick<Member, "state" | "runners" | "capacity">, presence: string | undefined) {
    const [askedAt, before] = [performance.now(), Date.now()];
    const { rows } = await this.client.query(
      `update hosts set expires_at = ${UNTIL}, state = $2, runners = $3, capacity = $4, presence = coalesce($5, presence)
      where lease = $1 and expires_at > clock_timestamp() returning extract(epoch from clock_timestamp())::float8 * 1000 as now`,
      [this.number, own.state, own.runners, own.capacity, presence],
    );
    if (rows.length === 0) throw new Error("it ran out");
    // Only as much as the round trip cannot explain.
    const skewMs = Math.min(0, rows[0].now - before) + Math.max(0, rows[0].now - Date.now() - 1);
    if (this.isHeld) this.#extend(askedAt);
    return { skewMs, members: await this.members() };
  }

  /** Any that has run out is deleted first. One that is amid a write is passed over until that ends. */
  async members(): Promise<Member[]> {
    const { rows } = await this.client.query(`
      with expired as (
        delete from hosts where lease in (select lease from hosts where expires_at < clock_timestamp() for update skip locked)
        returning lease
      )
      select lease, url, state, leads, runners, capacity from hosts where lease not in (select lease from expired) order by lease`);
    return rows;
  }

  /** An index lets only one host lead. */
  async lead(wanted: boolean): Promise<boolean> {
    try {
      return (
        (await this.client.query("update hosts set leads = $2 where lease = $1", [this.number, wanted])).rowCount === 1
      );
    } catch (error) {
      if (Object(error).code === "23505") return false;
      throw error;
    }
  }

  lose(reason: string): void {
    this.#validUntil = 0;
    clearTimeout(this.#timer);
    this.#lost.resolve(reason);
  }

  /** Call once nothing runs under it any more. Its sessions are then free at once. */
  async giveBack(): Promise<void> {
    if (this.isHeld)
      await Promise.race([
        this.client.query("delete from hosts where lease = $1", [this.number]).catch(() => {}),
        this.lost,
      ]);
    this.lose("the host is leaving");
    this.client.connection.stream.destroy();
  }

  #extend(askedAt: number): void {
    this.#validUntil = askedAt + GIVE_UP_MS;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.lose("it could not be renewed in time"), this.#validUntil - performance.now());
  }
}

/** Hosts that start together take turns. */
async function migrateOnce(client: pg.Client, database: string): Promise<void> {
  const db = new Kysely<Tables>({ dialect: postgresDialect(database).dialect });
  await client.query("select pg_advisory_lock(hashtext('pi-web migrations'))");
  await migrate(db).finally(() => db.destroy());
  await client.query("select pg_advisory_unlock_all()");
}
