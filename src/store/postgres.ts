import { type Dialect, PostgresDialect } from "kysely";
import pg from "pg";
import { messageOf, PiWebError } from "../protocol/errors.ts";

const POOL_SIZE = 10;
const CONNECT_WITHIN_MS = 3000;
/** A host that is paused amid a transaction holds its locks no longer than this, which is less than its lease. */
const STALL_MS = 5000;
/** Lost connections, no resources, an operator's shutdown, a read-only standby, a stalled transaction, and our fence. */
const ABSENCE = /^(08|53|57|25006|25P03|PW001)/;

/** Times are bigints, and all fit a number. */
const types = { getTypeParser: (id: number) => (id === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(id)) };

export function connectionOptions(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    types,
    application_name: "pi-web",
    connectionTimeoutMillis: CONNECT_WITHIN_MS,
    keepAlive: true,
  };
}

/** Kysely on PostgreSQL. With a `lease`, the database refuses every write once that has been taken away. */
export function postgresDialect(url: string, lease?: number): { dialect: Dialect; cutOff(): void } {
  const clients = new Set<pg.ClientBase>();
  let isCutOff = false;
  const refuseIfCutOff = () => isCutOff && unavailable(new Error("the host has lost its lease"));

  /** The pool's hook rather than Kysely's, which never gives back a connection that breaks at this point. */
  const onConnect = async (client: pg.ClientBase) => {
    const query = client.query.bind(client) as (text: string, values?: unknown[]) => Promise<unknown>;
    const guarded = (text: string, values: unknown[] = []) => query(text, values.map(withoutNul)).catch(unavailable);
    client.on("error", () => {}).on("end", () => clients.delete(client));
    clients.add(Object.assign(client, { query: guarded }));
    refuseIfCutOff();
    if (lease) await query(`set pi_web.lease = '${lease}'; set idle_in_transaction_session_timeout = ${STALL_MS}`);
  };
  const pool = new pg.Pool({ ...connectionOptions(url), max: POOL_SIZE, connectionTimeoutMillis: 10_000, onConnect });
  // A failure reaches whoever makes the next query.
  pool.on("error", () => {});

  const dialect = new PostgresDialect({
    pool: {
      async connect() {
        refuseIfCutOff();
        return pool.connect().catch(unavailable);
      },
      async end() {
        const allGivenBack = pool.end();
        if (!isCutOff) await allGivenBack;
      },
      options: pool.options,
    },
  });
  /** Fails what waits for a database that may never answer. */
  const cutOff = () => {
    isCutOff = true;
    for (const client of clients) (client as unknown as pg.Client).connection.stream.destroy();
  };
  return { dialect, cutOff };
}

/** Throws the error, as a 503 if it says that the database is away. */
export function unavailable(error: unknown): never {
  if (error instanceof PiWebError) throw error;
  if (error instanceof pg.DatabaseError && !ABSENCE.test(error.code ?? "")) throw error;
  throw new PiWebError(
    "STORE_UNAVAILABLE",
    `The database is not available: ${messageOf(error) || Object(error).code}.`,
  );
}

/** PostgreSQL's text cannot hold one. What must come back exactly is stored as JSON, which has none. */
function withoutNul(value: unknown): unknown {
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;
}
