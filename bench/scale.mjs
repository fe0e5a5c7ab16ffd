import { randomUUID } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { fillHistory } from "../test/support/chromium.ts";
import { untilStatus } from "../test/support/events.ts";
import { agentWith, ROOT, writeFiles } from "../test/support/files.ts";
import { ok } from "../test/support/host.ts";
import { example, medians, piColdStart, privateMemoryMb, serve, settle, startPi, timed } from "./tools.mjs";

const DEMO = example("agent-routes-demo");
const WORDS = "invoice review deploy holiday budget meeting parser release customer sketch".split(" ");

/** A host whose store has `count` sessions. They are copies of a real one's record, since making each would take an hour. */
async function withSessions(machine, count) {
  const dataDir = join(machine.root, `data-${count}`);
  await (await serve(machine, DEMO, ["--data-dir", dataDir])).stop();
  const database = new DatabaseSync(join(dataDir, "pi-web.db"));
  const model = database.prepare("select * from sessions").get();
  const insert = database.prepare(
    `insert into sessions (${Object.keys(model)}) values (${Object.keys(model).map(() => "?")})`,
  );
  database.exec("begin");
  for (let at = 1; at < count; at++) {
    const id = randomUUID();
    const preview = `Please look at the ${WORDS[at % 10]} and the ${WORDS[at % 7]} of case ${at}${at === 1 ? ", on zebras" : ""}, and say what is next`;
    const row = {
      ...model,
      id,
      preview,
      search: `${id}\n\n${preview.toLowerCase()}`,
      transcript_id: null,
      leaf_id: null,
      updated_at: model.updated_at - (count - at) * 1000,
    };
    insert.run(...Object.values(row));
  }
  database.exec("commit");
  database.close();
  return serve(machine, DEMO, ["--data-dir", dataDir]);
}

/** What `large` costs, against what `small` does. */
async function compare([small, large], cost, against, atMost, rounds = 101) {
  await settle();
  const [baseline, value] = await medians(rounds, ...[small, large].map((subject) => () => cost(subject)));
  return { value, unit: "ms", baseline, against, atMost };
}

async function listing(machine, query) {
  const hosts = [await withSessions(machine, 100), await withSessions(machine, 10_000)];
  const list = async (host) => {
    if (ok(await host.get(`/api/sessions${query}`)).sessions.length === 0) throw new Error("Nothing was found");
  };
  return compare(hosts, (host) => timed(() => list(host)), "100 sessions", 2);
}

/** Sessions of one host with transcripts of these sizes, in messages of about 2.5 KB. */
async function withTranscripts(machine, megabytes) {
  const host = await serve(machine, DEMO);
  const sessions = [];
  for (const size of megabytes) {
    sessions.push(await host.create());
    await fillHistory(sessions.at(-1), size * 400, " and so on".repeat(210));
  }
  return sessions;
}

async function timeWake(session) {
  await session.stop();
  await settle();
  return timed(() => session.host.create({ resumeId: session.id }));
}

async function readToFinish(url, headers) {
  const reader = (await fetch(url, { headers })).body.getReader();
  const read = async () => {
    for (let tail = ""; !tail.includes('"type":"finish"'); )
      tail = tail.slice(-20) + Buffer.from((await reader.read()).value).toString("latin1");
    await reader.cancel();
  };
  return { done: read() };
}

const STATE_AGENT = agentWith({
  fill: "({ body }) => { for (let at = 0; at < body; at++) state.set('key ' + at, { at, note: 'some text' }); }",
});

export const scaleMeasures = {
  "Scale: waking a sleeping session of 200 messages": async (machine) => {
    const host = await serve(machine, DEMO, ["--max-idle", "0"]);
    const session = await host.create();
    await fillHistory(session, 200);
    const wake = async () => {
      await untilStatus(session, "asleep");
      await settle();
      return timed(() => session.route("ping"));
    };
    const [baseline, value] = await medians(7, () => settle().then(() => piColdStart(machine)), wake);
    return { value, unit: "ms", baseline, against: "pi's cold start", atMost: 0.25 };
  },

  "Scale: a session's first prompt to first token": async (machine) => {
    const host = await serve(machine, writeFiles(join(machine.root, "plain"), { "index.ts": "export default {};" }));
    const throughPi = async () => {
      const pi = await startPi(machine);
      await settle();
      const first = new Promise((resolve) =>
        pi.child.stdout.on("data", (text) => text.includes("text_delta") && resolve()),
      );
      const ms = await timed(() => pi.child.stdin.write('{"type":"prompt","message":"go"}\n') && first);
      await pi.stop();
      return ms;
    };
    const throughHost = async () => {
      const session = await host.create();
      const stream = await session.stream();
      await settle();
      const first = new Promise((resolve) =>
        stream.response.on("data", (text) => text.includes("text-delta") && resolve()),
      );
      const ms = await timed(() => Promise.all([session.send("go"), first]));
      await session.stop();
      return ms;
    };
    const [baseline, value] = await medians(9, throughPi, throughHost);
    return { value, unit: "ms", baseline, against: "pi", atMost: 1 };
  },

  "Scale: new session of an agent that imports zod, marked and kysely": async (machine) => {
    const top = 'import * as z from "zod"; import { marked } from "marked"; import { sql } from "kysely";';
    const dir = machine.write(agentWith({ ping: "() => [typeof z.string, typeof marked, typeof sql]" }, { top }));
    symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
    const host = await serve(machine, dir);
    const create = () => settle().then(() => timed(async () => (await host.create()).route("ping")));
    const [baseline, value] = await medians(5, () => settle().then(() => piColdStart(machine)), create);
    return { value, unit: "ms", baseline, against: "pi's cold start" };
  },

  "Scale: host's private memory, idle, with 10,000 stored sessions": async (machine) => {
    const host = await withSessions(machine, 10_000);
    ok(await host.get("/api/sessions?q=zebras"));
    const pi = await startPi(machine);
    await sleep(20_000);
    return {
      value: privateMemoryMb(host.child.pid),
      unit: "MB",
      baseline: privateMemoryMb(pi.child.pid),
      against: "pi",
      atMost: 1,
    };
  },

  "Scale: first page of 10,000 sessions": (machine) => listing(machine, ""),
  "Scale: search of 10,000 sessions for the oldest": (machine) => listing(machine, "?q=zebras"),
  "Scale: search of 10,000 sessions for a common word": (machine) => listing(machine, "?q=please"),

  "Scale: last page of a 50 MB history": async (machine) =>
    compare(
      await withTranscripts(machine, [1, 50]),
      (session) => timed(() => session.get("/messages?limit=50")),
      "1 MB",
      2,
    ),

  "Scale: waking a session of 50 MB": async (machine) =>
    compare(await withTranscripts(machine, [5, 50]), timeWake, "5 MB", 10, 3),

  "Scale: waking a session with 10,000 state keys": async (machine) => {
    const host = await serve(machine, machine.write(STATE_AGENT));
    const sessions = [await host.create(), await host.create()];
    await Promise.all([sessions[0].route("fill", 1000), sessions[1].route("fill", 10_000)]);
    return compare(sessions, timeWake, "1,000 keys", 10, 3);
  },

  "Scale: a reply of 2,000 deltas to 200 stream clients": async (machine) => {
    const { session, url } = await serve(machine, example("minimal"));
    machine.model.respond = () => ({ deltas: Array.from({ length: 2000 }, (_, at) => `word${at} `) });
    const reply = async (count) => {
      const open = () => readToFinish(`${url}${session.path}/stream`, { authorization: "Bearer test-token" });
      const readers = await Promise.all(Array.from({ length: count }, open));
      return timed(() => Promise.all([session.send("go"), ...readers.map(({ done }) => done)]));
    };
    return compare([20, 200], reply, "20 clients", 10, 5);
  },
};
