import { type ColumnDefinitionBuilder, type Kysely, PostgresAdapter, sql } from "kysely";
import { type Migration, Migrator } from "kysely/migration";
import { messageOf } from "../protocol/errors.ts";
import type { Tables } from "./tables.ts";

const required = (column: ColumnDefinitionBuilder) => column.notNull();
const key = (column: ColumnDefinitionBuilder) => column.notNull().primaryKey();
const ownedBy = (table: string) => (column: ColumnDefinitionBuilder) =>
  column.notNull().references(`${table}.id`).onDelete("cascade");

/** The lock on the host's row lasts as long as the write's transaction, so no lease is taken away in the middle of one. */
const FOR_SEVERAL_HOSTS = `
  create table hosts (
    lease bigint generated always as identity primary key,
    url text not null,
    expires_at timestamptz not null,
    state text not null default 'starting',
    leads boolean not null default false,
    runners integer not null default 0,
    capacity integer not null default 0,
    presence text
  );
  create unique index hosts_one_leader on hosts (leads) where leads;
  alter table sessions add foreign key (owner) references hosts on delete set null;
  create index sessions_by_owner on sessions (owner) where owner is not null;
  create table attachment_bytes (
    attachment_id text not null references attachments on delete cascade,
    position integer not null,
    bytes bytea not null,
    primary key (attachment_id, position)
  );

  create function pi_web_fence() returns trigger language plpgsql as $$
  declare
    own bigint := nullif(current_setting('pi_web.lease', true), '');
  begin
    perform from hosts where lease = own for key share;
    if own is not null and not found then
      raise exception 'lease % has run out', own using errcode = 'PW001';
    end if;
    return null;
  end $$;
  ${"meta tokens agent_state sessions transcripts entries inbox state attachments attachment_bytes event_routes webhooks events deliveries"
    .split(" ")
    .map(
      (table) => `create trigger fence before insert or update or delete on ${table} execute function pi_web_fence();`,
    )
    .join("\n")}`;

/** A row is found again by its id, which is part of its text, since a session's `rowid` does not outlast a backup. */
const UNINDEX = `delete from session_search where session_search match '"' || old.id || '"' and id = old.id;`;
const INDEX = "insert into session_search values (new.id, new.search);";
const SQLITE_SEARCH = [
  "create virtual table session_search using fts5 (id unindexed, search, tokenize = 'trigram case_sensitive 1')",
  "insert into session_search (session_search, rank) values ('secure-delete', 1)",
  "insert into session_search select id, search from sessions",
  `create trigger index_new after insert on sessions begin ${INDEX} end`,
  `create trigger index_changed after update of search on sessions when new.search != old.search begin ${UNINDEX} ${INDEX} end`,
  `create trigger index_erased after delete on sessions begin ${UNINDEX} end`,
];

/** Applied in the order of their names. One that has been released is never edited. */
const MIGRATIONS: Record<string, Migration> = {
  "0001-sessions": {
    async up({ schema }) {
      await schema.createTable("meta").addColumn("key", "text", key).addColumn("value", "text", required).execute();
      await schema
        .createTable("sessions")
        .addColumn("id", "text", key)
        .addColumn("source", "text", required)
        .addColumn("path", "text", required)
        .addColumn("has_entry", "integer", required)
        .addColumn("cwd", "text", required)
        .addColumn("has_work_dir", "integer", required)
        .addColumn("env", "text", required)
        .addColumn("trust", "integer")
        .addColumn("model", "text")
        .addColumn("thinking_level", "text")
        .addColumn("name", "text")
        .addColumn("preview", "text")
        .addColumn("search", "text", required)
        .addColumn("stopped", "integer", required)
        .addColumn("turn", "text", required)
        .addColumn("transcript_id", "text")
        .addColumn("leaf_id", "text")
        .addColumn("created_at", "bigint", required)
        .addColumn("updated_at", "bigint", required)
        .execute();
      await schema.createIndex("sessions_by_update").on("sessions").columns(["updated_at", "id"]).execute();
      await schema
        .createTable("transcripts")
        .addColumn("id", "text", key)
        .addColumn("session_id", "text", ownedBy("sessions"))
        .addColumn("file", "text", required)
        .addColumn("mirrored_bytes", "bigint", required)
        .addColumn("mirrored_lines", "integer", required)
        .addUniqueConstraint("transcripts_by_file", ["session_id", "file"])
        .execute();
      await schema
        .createTable("entries")
        .addColumn("transcript_id", "text", ownedBy("transcripts"))
        .addColumn("id", "text", required)
        .addColumn("parent_id", "text")
        .addColumn("line", "integer", required)
        .addColumn("shown", "integer", required)
        .addColumn("json", "text", required)
        .addPrimaryKeyConstraint("entries_key", ["transcript_id", "id"])
        .execute();
      await schema
        .createTable("inbox")
        .addColumn("id", "text", key)
        .addColumn("session_id", "text", ownedBy("sessions"))
        .addColumn("position", "bigint", required)
        .addColumn("item", "text", required)
        .execute();
      await schema.createIndex("inbox_in_order").on("inbox").columns(["session_id", "position"]).execute();
      await schema
        .createTable("state")
        .addColumn("session_id", "text", ownedBy("sessions"))
        .addColumn("key", "text", required)
        .addColumn("rev", "bigint", required)
        .addColumn("json", "text")
        .addPrimaryKeyConstraint("state_key", ["session_id", "key"])
        .execute();
    },
  },
  "0002-attachments-and-agent-state": {
    async up({ schema }) {
      await schema
        .createTable("attachments")
        .addColumn("id", "text", key)
        .addColumn("session_id", "text", ownedBy("sessions"))
        .addColumn("name", "text", required)
        .addColumn("mime_type", "text", required)
        .addColumn("size", "bigint", required)
        .addColumn("origin", "text", required)
        .addColumn("meta", "text")
        .addColumn("catalog_key", "text")
        .addColumn("created_at", "bigint", required)
        .execute();
      await schema.createIndex("attachments_by_session").on("attachments").column("session_id").execute();
      await schema
        .createTable("agent_state")
        .addColumn("agent", "text", required)
        .addColumn("key", "text", required)
        .addColumn("rev", "bigint", required)
        .addColumn("json", "text")
        .addPrimaryKeyConstraint("agent_state_key", ["agent", "key"])
        .execute();
    },
  },
  "0003-events": {
    async up({ schema }) {
      await schema.alterTable("sessions").addColumn("parent_id", "text").execute();
      await schema
        .alterTable("sessions")
        .addColumn("auto_close", "integer", (column) => column.notNull().defaultTo(0))
        .execute();
      await schema
        .createTable("events")
        .addColumn("id", "text", key)
        .addColumn("type", "text", required)
        .addColumn("fire_key", "text")
        .addColumn("json", "text", required)
        .execute();
      await schema
        .createTable("event_routes")
        .addColumn("id", "text", key)
        .addColumn("json", "text", required)
        .addColumn("home", "text")
        .addColumn("next_at", "bigint")
        .addColumn("iteration", "integer", required)
        .addColumn("version", "bigint", required)
        .execute();
      await schema.createTable("webhooks").addColumn("id", "text", key).addColumn("json", "text", required).execute();
      await schema
        .createTable("deliveries")
        .addColumn("id", "text", key)
        .addColumn("event_id", "text", ownedBy("events"))
        .addColumn("event_type", "text", required)
        .addColumn("session_id", "text", required)
        .addColumn("route_id", "text")
        .addColumn("deliver_as", "text", required)
        .addColumn("prompt", "text")
        .addColumn("depth", "integer", required)
        .addColumn("queue", "text")
        .addColumn("slots", "integer")
        .addColumn("stage", "text", required)
        .addColumn("attempt", "integer", required)
        .addColumn("failures", "integer", required)
        .addColumn("ran_tool", "integer", required)
        .addColumn("retry_at", "bigint")
        .addColumn("error", "text")
        .addColumn("result", "text")
        .addColumn("contract", "text")
        .addColumn("answer", "text")
        .addColumn("root_id", "text")
        .addColumn("response", "text")
        .addColumn("expires_at", "bigint")
        .addColumn("relay_at", "bigint")
        .addColumn("attention_at", "bigint")
        .addColumn("created_at", "bigint", required)
        .addColumn("delivered_at", "bigint")
        .addColumn("responded_at", "bigint")
        .execute();

      const index = (table: string, ...columns: string[]) =>
        schema
          .createIndex(`${table}_by_${columns.join("_")}`)
          .on(table)
          .columns(columns);
      // Most rows have nothing in these columns, and so cost the index nothing.
      const sparse = (table: string, first: string, ...rest: string[]) =>
        index(table, first, ...rest).where(sql.ref(first), "is not", null);
      for (const statement of [
        sparse("sessions", "parent_id"),
        index("events", "type", "id"),
        sparse("events", "fire_key").unique(),
        sparse("event_routes", "next_at"),
        index("event_routes", "version"),
        index("deliveries", "event_id"),
        index("deliveries", "session_id", "stage", "deliver_as", "id"),
        sparse("deliveries", "route_id", "id"),
        index("deliveries", "stage").where(sql.ref("stage"), "in", sql`('queued', 'pending', 'running')`),
        sparse("deliveries", "queue", "stage", "id"),
        ...["root_id", "expires_at", "relay_at", "attention_at"].map((column) => sparse("deliveries", column)),
      ]) {
        await statement.execute();
      }
    },
  },
  "0004-tokens": {
    async up({ schema }) {
      await schema
        .createTable("tokens")
        .addColumn("name", "text", key)
        .addColumn("digest", "text", required)
        .addColumn("created_at", "bigint", required)
        .execute();
    },
  },
  "0005-several-hosts": {
    async up(db) {
      await db.schema.alterTable("sessions").addColumn("owner", "bigint").execute();
      await db.schema
        .createIndex("sessions_in_mid_turn")
        .on("sessions")
        .column("id")
        .where(sql.ref("turn"), "=", "running")
        .execute();
      await db.schema
        .alterTable("sessions")
        .addColumn("temporary", "integer", (column) => column.notNull().defaultTo(0))
        .execute();
      await db.schema
        .createIndex("sessions_temporary")
        .on("sessions")
        .column("id")
        .where(sql.ref("temporary"), "=", 1)
        .execute();
      if (isPostgres(db)) await sql.raw(FOR_SEVERAL_HOSTS).execute(db);
    },
  },
  "0006-search": {
    async up(db) {
      if (!isPostgres(db)) for (const statement of SQLITE_SEARCH) await sql.raw(statement).execute(db);
    },
  },
};

export function isPostgres(db: Kysely<Tables>): boolean {
  return db.getExecutor().adapter instanceof PostgresAdapter;
}

export async function migrate(db: Kysely<Tables>): Promise<void> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } }).migrateToLatest();
  if (!error) return;
  const isNewer = /previously executed migration .* is missing/.test(messageOf(error));
  throw isNewer ? new Error("it was written by a newer pi-web. Upgrade this one.") : error;
}
