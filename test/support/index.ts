import { afterAll, beforeAll, onTestFinished } from "vitest";
import { Cluster } from "./cluster.ts";
import { Machine } from "./machine.ts";
import { Postgres } from "./postgres.ts";

export { textOf } from "../../src/testing/model.ts";
export * from "./cluster.ts";
export * from "./event-stream.ts";
export * from "./events.ts";
export * from "./files.ts";
export * from "./host.ts";
export * from "./postgres.ts";
export * from "./processes.ts";
export * from "./services.ts";
export * from "./wait.ts";

/** A machine for the current test alone. */
export async function newMachine(options) {
  const machine = await Machine.create(options);
  onTestFinished(() => machine.close());
  return machine;
}

/** Serves an agent for the current test alone. */
export async function serve(files, options) {
  const machine = await newMachine(options);
  const host = await machine.serve(files, options);
  return { machine, host, session: host.session, model: machine.model };
}

/** Serves an agent for all tests of a file or group. The fields are there once they run. */
export function serveForAll(files, options) {
  const shared = {};
  beforeAll(async () => {
    const machine = await Machine.create(options);
    Object.assign(shared, { machine, model: machine.model });
    shared.host = await machine.serve(files, options);
    shared.session = shared.host.session;
  });
  afterAll(() => shared.machine.close());
  return shared;
}

/** Like `serveForAll`, but `host` passes the default session's requests on to another, which owns it. */
export function serveThroughPeerForAll(files, options) {
  const shared = {};
  beforeAll(async () => {
    shared.postgres = await Postgres.start();
    shared.machine = await Machine.create(options);
    shared.machine.write(files);
    const cluster = new Cluster(shared.machine, await shared.postgres.create(), options);
    [shared.owner] = await cluster.add();
    [shared.host] = await cluster.add();
    shared.session = shared.host.session;
  });
  afterAll(async () => {
    await shared.machine?.close();
    await shared.postgres?.close();
  });
  return shared;
}

/** A PostgreSQL for all tests of a group, and a way for each to serve an agent from several hosts on it. */
export function postgresForAll() {
  const shared = {
    async serve(files, { hosts = 3, ...options } = {}) {
      const machine = await newMachine();
      machine.write(files);
      const cluster = new Cluster(machine, await shared.postgres.create(), options);
      await cluster.add(hosts);
      return { cluster, machine, model: machine.model, hosts: cluster.hosts };
    },
  };
  beforeAll(async () => {
    shared.postgres = await Postgres.start();
  });
  afterAll(() => shared.postgres?.close());
  return shared;
}
