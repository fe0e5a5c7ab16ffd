import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { newId } from "../../src/events/ids.ts";
import { newSession } from "../../src/host/new-session.ts";
import { NO_REV } from "../../src/protocol/state-value.ts";
import { TABLES } from "../../src/store/copy.ts";
import { postgresDialect } from "../../src/store/postgres.ts";
import { titled } from "../../src/store/sessions.ts";
import { sqliteDialect } from "../../src/store/sqlite.ts";
import { openStore } from "../../src/store/store.ts";
import { Link } from "../support/link.ts";
import { Postgres, query, SKIP_POSTGRES } from "../support/postgres.ts";

let postgres;
beforeAll(async () => {
  if (!SKIP_POSTGRES) postgres = await Postgres.start();
});
afterAll(() => postgres?.close());

async function open(dialect) {
  const store = await openStore(dialect);
  onTestFinished(store.close);
  return store;
}

async function addSession(store, fields = {}) {
  const session = { ...newSession("agent", "/agent", "/agent"), ...fields };
  await store.sessions.create(session);
  return session.id;
}

function publication(session_id, { fire_key = null, ...delivery } = {}) {
  const event = { id: newId("evt"), type: "test", fire_key, json: "{}" };
  const fixed = { event_type: "test", deliver_as: "followUp", depth: 0, stage: "pending", created_at: Date.now() };
  const deliveries = [{ id: newId("dlv"), event_id: event.id, session_id, ...fixed, ...delivery }];
  return { event, deliveries, sessions: [], woken: [] };
}

const DIALECTS = {
  SQLite: () => sqliteDialect(":memory:"),
  PostgreSQL: async () => postgresDialect(await postgres.create()).dialect,
};

for (const [name, dialect] of Object.entries(DIALECTS)) {
  describe.skipIf(name === "PostgreSQL" && SKIP_POSTGRES)(`the store on ${name}`, () => {
    const newStore = async () => open(await dialect());

    test("pages through sessions of the same age, and finds them by any part of their text", async () => {
      const store = await newStore();
      const names = ["Ärger im Büro", "100% sure", "snake_case", "plain", 'say "when"'];
      const ids = [];
      for (const name of names) {
        ids.push(await addSession(store));
        await store.sessions.update(ids.at(-1), {
          ...titled({ id: ids.at(-1), name, preview: null }),
          updated_at: 2e12,
        });
      }
      const first = await store.sessions.list({ limit: 2 });
      const rest = await store.sessions.list({ limit: 9, after: first[1] });
      expect([...first, ...rest].map(({ id }) => id).sort()).toEqual(ids.toSorted());
      expect(first[0].updated_at).toBe(2e12);
      const find = async (text) => (await store.sessions.list({ limit: 9, text })).map(({ name }) => name);
      const wanted = { äRGER: [0], "%": [1], "0% s": [1], _: [2], e_c: [2], '"when"': [4], [ids[3]]: [3], "pl%n": [] };
      for (const [text, found] of Object.entries(wanted))
        expect(await find(text)).toEqual(found.map((at) => names[at]));
      expect(await find("a\0b")).toEqual([]);
      await store.sessions.update(ids[0], titled({ id: ids[0], name: "renamed", preview: null }));
      await store.sessions.delete(ids[3]);
      expect([await find("ärger"), await find("plain"), await find("renamed")]).toEqual([[], [], ["renamed"]]);
    });

    test("moves a message from the inbox to the transcript in one step, and follows a branch", async () => {
      const store = await newStore();
      const id = await addSession(store);
      const text = "a NUL \0, half a pair \ud800 and 🙂";
      for (const item of ["b", "A", "c"]) await store.inbox.add(id, { id: item, text });
      expect(await store.sessions.unfinished()).toEqual([id]);
      const transcript = await store.transcripts.findOrCreate(id, "one.jsonl");
      const entries = [null, "e0", "e1", "e1"].map((parent_id, at) => {
        return { transcript_id: transcript.id, id: `e${at}`, parent_id, line: at + 1, shown: 1, json: "{}" };
      });
      const step = { transcript: { ...transcript, mirrored_bytes: 2 ** 40 }, entries, delivered: ["A"] };
      for (const _twice of [1, 2]) await store.transcripts.advance({ ...step, session: { leaf_id: "e3" } });
      expect(await store.inbox.list(id)).toEqual(["b", "c"].map((id) => ({ id, text })));
      expect((await store.transcripts.findOrCreate(id, "one.jsonl")).mirrored_bytes).toBe(2 ** 40);
      const branch = async (limit) => (await store.transcripts.branch(transcript.id, "e3", limit)).map(({ id }) => id);
      expect(await branch(9)).toEqual(["e0", "e1", "e3"]);
      expect(await branch(2)).toEqual(["e1", "e3"]);

      await store.sessions.delete(id);
      expect([await store.transcripts.lines(transcript.id), await store.inbox.list(id)]).toEqual([[], []]);
    });

    test("keeps state keys apart whatever they hold, and lets one of several racing writers win", async () => {
      const store = await newStore();
      const id = await addSession(store);
      const keys = ["a", "A", "ä", "a ", ...Array.from({ length: 600 }, (_, at) => `key ${at}`)];
      const entries = keys.map((key) => ({ key, rev: 1, json: JSON.stringify(key) }));
      await store.state.write(id, entries, () => {});
      await store.state.write(id, [{ key: "A", rev: 2 }], () => {});
      const byKey = (list) => Object.fromEntries(list.map((entry) => [entry.key, entry]));
      expect(byKey(await store.state.list(id))).toEqual({ ...byKey(entries), A: { key: "A", rev: 2 } });

      const race = (expected) =>
        Promise.all([1, 2, 3].map((n) => store.agentState.write("agent", "k", `${n}`, expected)));
      expect((await race(NO_REV)).sort()).toEqual([0, undefined, undefined]);
      expect((await race(0)).sort()).toEqual([1, undefined, undefined]);
      expect((await race(undefined)).sort()).toEqual([2, 3, 4]);
    });

    test("takes an event once, gives out only as many slots as there are, and prunes only what is over", async () => {
      const store = await newStore();
      const id = await addSession(store);
      const repeats = [1, 2, 3].map(() => publication(id, { fire_key: "once" }));
      const added = await Promise.all(repeats.map((one) => store.events.add(async () => [one])));
      expect(added.map(({ size }) => size).sort()).toEqual([0, 0, 1]);
      expect(await store.deliveries.countUnfinished(id)).toBe(1);

      const queued = Array.from({ length: 40 }, () => publication(id, { stage: "queued", queue: "q", slots: 2 }));
      await store.events.add(async () => queued);
      const ids = queued.map(({ deliveries }) => deliveries[0].id);
      expect((await store.deliveries.inStage(id, "queued")).map(({ id }) => id)).toEqual(ids);
      const admit = async () => (await store.deliveries.admitNext("q"))?.id;
      expect([await admit(), await admit(), await admit()]).toEqual([ids[0], ids[1], undefined]);
      expect(await store.deliveries.update(ids[0], { stage: "completed" }, { stage: "running" })).toBe(false);
      expect(await store.deliveries.update(ids[0], { stage: "completed" }, { stage: "pending" })).toBe(true);
      expect(await admit()).toBe(ids[2]);

      await store.events.prune(newId("evt"), newId("evt"));
      expect([await store.events.get(queued[0].event.id), await store.events.get(queued[1].event.id)]).toEqual([
        undefined,
        {},
      ]);
    });

    test("a question is answered once", async () => {
      const store = await newStore();
      const asked = publication(await addSession(store), { answer: "open" });
      const [{ id }] = asked.deliveries;
      asked.deliveries[0].root_id = id;
      await store.events.add(async () => [asked]);
      const won = await Promise.all(["1", "2"].map((text) => store.deliveries.respond(id, text, { relay: true })));
      expect(won.toSorted()).toEqual([false, true]);
      expect(await store.deliveries.byTime("relay_at", 9)).toMatchObject([{ id, response: won[0] ? "1" : "2" }]);
    });

    test("hosts that offer a value at once all get the same", async () => {
      const { meta } = await newStore();
      expect(new Set(await Promise.all(["a", "b", "c"].map((value) => meta.getOrSet("key", value)))).size).toBe(1);
    });
  });
}

test.skipIf(SKIP_POSTGRES)("every table is copied, and refuses a write under a lease that has gone", async () => {
  const url = await postgres.create();
  const { db } = await open(postgresDialect(url).dialect);
  const tables = (await db.introspection.getTables()).map(({ name }) => name);
  expect(tables.toSorted()).toEqual([...TABLES, "attachment_bytes", "hosts"].sort());

  const [{ lease }] = await query(url, "insert into hosts (url, expires_at) values ('', now()) returning lease");
  const owner = await open(postgresDialect(url, Number(lease)).dialect);
  const id = await addSession(owner);
  expect([await owner.owners.claim(id, Number(lease)), await owner.owners.claim(id, Number(lease))]).toEqual([
    true,
    false,
  ]);
  await query(url, "delete from hosts");
  expect(await owner.owners.ownerOf(id)).toEqual({ lease: null, url: null });
  for (const table of tables.filter((name) => name !== "hosts"))
    await expect(owner.db.deleteFrom(table).execute(), table).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
});

describe.skipIf(SKIP_POSTGRES)("the pool of connections to PostgreSQL", () => {
  async function openThroughLink() {
    const url = await postgres.create();
    await open(postgresDialect(url).dialect);
    const link = await Link.to(postgres.port);
    onTestFinished(() => link.close());
    const { dialect, cutOff } = postgresDialect(url.replace(`:${postgres.port}`, `:${link.port}`), 1);
    return { link, cutOff, store: await openStore(dialect, { isMigrated: true }) };
  }

  test("loses no room to connections that break while they are set up, and still closes", async () => {
    const { link, store } = await openThroughLink();
    link.breakOn = "pi_web.lease";
    for (let tries = 0; tries < 12; tries++)
      await expect(store.owners.presences(1)).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    link.breakOn = undefined;
    expect(await store.owners.presences(1)).toEqual([]);
    await store.close();
  });

  test("closes once it is cut off, whatever still holds a connection", async () => {
    const { store, cutOff } = await openThroughLink();
    await new Promise((held) => store.owners.exclusive("test", () => new Promise(held)));
    cutOff();
    await expect(store.owners.presences(1)).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    await store.close();
  });
});
