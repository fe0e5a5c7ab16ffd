import { join } from "node:path";
import { query } from "./postgres.ts";
import { until } from "./wait.ts";

/** Hosts of one agent that share a database and no data folder. */
export class Cluster {
  hosts = [];
  #launched = 0;

  constructor(machine, database, { args = [], env = {} } = {}) {
    Object.assign(this, { machine, database, args, env });
  }

  /** Starts them all at once. */
  async add(count = 1, args = []) {
    const added = await Promise.all(Array.from({ length: count }, () => this.#launch(args)));
    this.hosts.push(...added);
    return added;
  }

  query(text, ...values) {
    return query(this.database, text, values);
  }

  async ownerOf({ id }) {
    return this.#hostOf(await this.query("select url from hosts join sessions on owner = lease where id = $1", id));
  }

  leader() {
    return until(async () => this.#hostOf(await this.query("select url from hosts where leads")));
  }

  /** Those that still run, but for `host`. */
  others(host) {
    return this.hosts.filter((one) => one !== host && one.exitCode === undefined);
  }

  #hostOf([row]) {
    return this.others().find(({ url }) => url === row?.url);
  }

  async #launch(own) {
    const dataDir = join(this.machine.root, `host-${++this.#launched}`);
    const args = ["--database", this.database, "--data-dir", dataDir, ...this.args, ...own];
    const host = await this.machine.launch({ args, env: this.env }).ready();
    await untilHealthy(host);
    return host;
  }
}

export function untilHealthy(host) {
  return until(async () => (await host.get("/api/health")).status === 200);
}
