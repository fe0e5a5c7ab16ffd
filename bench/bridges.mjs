import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { agentWith, tool } from "../test/support/files.ts";
import { ok, TOKEN } from "../test/support/host.ts";
import { requestsPerSecond } from "./load.mjs";
import { medians, serve, settle, timed } from "./tools.mjs";

const fill = tool(
  "fill",
  `const start = performance.now();
  for (let at = 0; at < args.count; at++) state.set("key " + at, { at, round: args.round });
  return String((performance.now() - start) * 1000 / args.count);`,
);
const tally =
  '(pi) => kit.createSurface(pi, { domain: "tally", initialState: 0, commands: { add: (_, { setState }) => setState((n) => n + 1) } })';
const AGENT = agentWith({ ping: "() => 1" }, { fields: `customTools: [${fill}], extensions: [${tally}]` });

/** Returns the microseconds that each `set` took the tool. */
async function setKeys(session, count, round = 0) {
  const turn = await session.ask(`call fill ${JSON.stringify({ count, round })}`);
  return Number(turn.find(({ type }) => type === "tool-output-available").output.content[0].text);
}

/** Microseconds for one request, made one after another on one connection. */
async function roundTrip({ host, path }, endpoint, body) {
  const headers = `x-api-key: ${TOKEN}\r\n`;
  return 1e6 / (await requestsPerSecond(host.url + path + endpoint, { connections: 1, ms: 700, body, headers }));
}

async function bareCommit(machine) {
  const database = new DatabaseSync(join(machine.root, "bare.db"));
  database.exec(
    "pragma journal_mode = wal; pragma synchronous = normal; create table if not exists t (key primary key, value)",
  );
  const write = database.prepare("replace into t values ('key', ?)");
  const ms = await timed(() => {
    for (let at = 0; at < 5000; at++) write.run(at);
  });
  database.close();
  return (ms * 1000) / 5000;
}

async function upload({ host, path }, bytes) {
  const headers = { "x-api-key": TOKEN, "content-type": "multipart/form-data; boundary=bench-boundary" };
  const sending = request(`${host.url}${path}/attachments`, { method: "POST", headers });
  sending.write('--bench-boundary\r\nContent-Disposition: form-data; name="file"; filename="big.bin"\r\n\r\n');
  sending.write(bytes);
  const [response] = await once(sending.end("\r\n--bench-boundary--\r\n"), "response");
  ok({ status: response.statusCode, text: (await response.toArray()).join("") });
}

export const bridgeMeasures = {
  "Each of 10,000 state writes in one tool": async (machine) => {
    const host = await serve(machine, machine.write(AGENT));
    const [value] = await medians(5, async (round) => {
      const session = await host.create();
      await settle();
      return setKeys(session, 10_000, round);
    });
    return { value, unit: "µs", atMost: 10 };
  },

  "Slowest route call of another session during those writes": async (machine) => {
    const host = await serve(machine, machine.write(AGENT));
    const other = await host.create();
    await settle();
    const slowest = (count) => async (round) => {
      let isDone = false;
      let worst = 0;
      const writing = setKeys(host.session, count, round).finally(() => {
        isDone = true;
      });
      while (!isDone) worst = Math.max(worst, await timed(() => other.route("ping")));
      await writing;
      return worst;
    };
    const [baseline, value] = await medians(5, slowest(1), slowest(10_000));
    return { value, unit: "ms", baseline, against: "during one write" };
  },

  "A state write over HTTP, with 100,000 keys": async (machine) => {
    const host = await serve(machine, machine.write(AGENT));
    const [few, many] = [host.session, await host.create()];
    await setKeys(few, 10);
    await setKeys(many, 100_000);
    await settle();
    const write = (session) => () => roundTrip(session, "/state", '{"key":"key 5","value":1}');
    const [baseline, value] = await medians(5, write(few), write(many));
    return { value, unit: "µs", baseline, against: "10 keys", atMost: 1.2 };
  },

  "A surface command": async (machine) => {
    const { session } = await serve(machine, machine.write(AGENT));
    await settle();
    const [route, commit, value] = await medians(
      5,
      () => roundTrip(session, "/agent-routes/ping"),
      () => bareCommit(machine),
      () => roundTrip(session, "/surfaces/tally/add", "{}"),
    );
    return { value, unit: "µs", baseline: 3 * route + commit, against: "3 route calls and a bare commit", atMost: 1 };
  },

  "Host memory added by ten 25 MiB uploads at once, at the peak": async (machine) => {
    const { session, child } = await serve(machine, machine.write(AGENT));
    await settle();
    const megabytes = (field) =>
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]) / 1024;
    writeFileSync(`/proc/${child.pid}/clear_refs`, "5");
    const before = megabytes("VmRSS");
    const bytes = Buffer.alloc(25 * 1024 * 1024, "some text\r\n-");
    await Promise.all(Array.from({ length: 10 }, () => upload(session, bytes)));
    return { value: megabytes("VmHWM") - before, unit: "MB", atMost: 50 };
  },
};
