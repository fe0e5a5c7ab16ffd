import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../test/support/cluster.ts";
import { agentWith } from "../test/support/files.ts";
import { TOKEN } from "../test/support/host.ts";
import { Postgres, SKIP_POSTGRES } from "../test/support/postgres.ts";
import { requestsPerSecond } from "./load.mjs";
import { medians, middleOfThree, serve, settle, timed } from "./tools.mjs";

const AGENT = agentWith({ ping: "() => ({ pong: true })" }, { fields: 'noTools: "all"' });
const COUNTED_MS = 10_000;
const TURNS = 50;

/** `measure` gets three hosts, the default session's owner first. */
const onThreeHosts = (measure) => async (machine) => {
  const postgres = await Postgres.start(["shared_preload_libraries=pg_stat_statements"]);
  try {
    machine.write(AGENT);
    const cluster = new Cluster(machine, await postgres.create());
    await cluster.query("create extension pg_stat_statements");
    const owner = await cluster.ownerOf((await cluster.add(3))[0].session);
    await settle();
    return await measure([owner, ...cluster.others(owner)], cluster);
  } finally {
    await machine.close();
    await postgres.close();
  }
};

/** What all hosts ask of the database while `action` runs. */
async function loadOf(cluster, action) {
  await cluster.query("select pg_stat_statements_reset()");
  await action();
  const [load] = await cluster.query(
    "select sum(calls)::int as statements, sum(total_exec_time) as ms from pg_stat_statements where query not like '%pg_stat%'",
  );
  return load;
}

const callRoute = (host, ms) =>
  requestsPerSecond(`${host.url}${host.session.path}/agent-routes/ping`, {
    ms,
    headers: `Authorization: Bearer ${TOKEN}\r\n`,
  });
const perSecond = async (cluster, action = () => sleep(COUNTED_MS)) =>
  (await loadOf(cluster, action)).statements / (COUNTED_MS / 1000);

const againstOneHost = (at, atLeast) =>
  onThreeHosts(async (hosts, { machine }) => {
    const alone = await serve(machine, machine.agentDir);
    await settle();
    const [baseline, value] = await medians(13, ...[alone, hosts[at]].map((host) => () => callRoute(host, 600)));
    return { value, unit: "/s", baseline, against: "one host", atLeast };
  });

const measures = {
  "Cluster: route calls on the owner": middleOfThree(againstOneHost(0, 0.9)),
  "Cluster: route calls through another host": middleOfThree(againstOneHost(1, 0.4)),

  "Cluster: statements while the owner answers route calls flat out, with 9 live sessions": onThreeHosts(
    async ([owner], cluster) => {
      const baseline = await perSecond(cluster);
      for (let count = 1; count < 9; count++) await owner.create();
      await settle();
      const value = await perSecond(cluster, () => callRoute(owner, COUNTED_MS));
      return { value, unit: "/s", baseline, against: "idle, with 1", atMost: 1.25 };
    },
  ),

  "Cluster: statements for one turn": onThreeHosts(async ([{ session }], cluster) => {
    await session.ask("warm up");
    const { statements } = await loadOf(cluster, async () => {
      for (let turn = 0; turn < TURNS; turn++) await session.post("/ask", { message: "go" });
    });
    return { value: statements / TURNS, unit: "statements" };
  }),

  "Cluster: one turn": onThreeHosts(async ([owner], { machine }) => {
    const alone = await serve(machine, machine.agentDir);
    await settle();
    const turn = (host) => () => timed(() => host.session.post("/ask", { message: "go" }));
    const [baseline, value] = await medians(TURNS, turn(alone), turn(owner));
    return { value, unit: "ms", baseline, against: "one host" };
  }),

  "Cluster: kill -9 of the owner to an answer elsewhere": onThreeHosts(async ([owner, other]) => {
    const value = await timed(() => owner.stop("SIGKILL").then(() => other.session.route("ping")));
    return { value, unit: "ms", atMost: 10_000 };
  }),
};

export const clusterMeasures = SKIP_POSTGRES ? {} : measures;
