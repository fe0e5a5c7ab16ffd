import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { untilHealthy } from "../support/cluster.ts";
import { ok } from "../support/host.ts";
import { descendants } from "../support/processes.ts";
import { callPanel } from "../support/services.ts";
import { CLUSTER_FAULTS, FAULTS } from "./faults.ts";
import { agentFiles, SERVICE, Subject } from "./workload.ts";

const SESSIONS = 3;
const ACTIONS_IN_A_ROUND = 14;
const SETTLE_WITHIN_MS = 60_000;
const ENV = { PI_WEB_DELIVERY_RETRY_MS: Array(30).fill(50).join() };

/** Hosts under a seeded mix of work and faults. The seed fixes what is done; how it interleaves is up to the machine. */
export class World {
  hosts = [];
  subjects = [];
  faults = {};
  acknowledged = 0;
  #draws = 0;
  #version = 0;
  #restarts = Promise.resolve();
  #hasLostHost = false;

  /** With `postgres`, three hosts share it. */
  constructor(machine, { seed, postgres, without }) {
    const faults = Object.entries(postgres ? CLUSTER_FAULTS : FAULTS).filter(([name]) => name !== without);
    Object.assign(this, {
      machine,
      seed,
      postgres,
      hostCount: postgres ? 3 : 1,
      repertoire: Object.fromEntries(faults),
    });
  }

  below(limit) {
    return hash("sha1", `${this.seed} ${this.#draws++}`, "buffer").readUInt32BE() % Math.max(1, limit);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  async start() {
    this.args = this.postgres ? ["--database", await this.postgres.create()] : [];
    this.machine.write({ ...agentFiles(0), ...SERVICE });
    this.hosts = await Promise.all(Array.from({ length: this.hostCount }, (_, at) => this.#launch(at)));
    while (this.subjects.length < SESSIONS) this.subjects.push(new Subject((await this.pick(this.hosts).create()).id));
  }

  save() {
    this.machine.write(agentFiles(++this.#version));
  }

  /** Whatever requests are under way may now be cut off. */
  expectCuts() {
    this.#hasLostHost = true;
  }

  restart(at, signal = "SIGKILL") {
    return this.#inTurn(async () => {
      await this.hosts[at].stop(signal);
      this.hosts[at] = await this.#launch(at);
    });
  }

  crashDatabase() {
    return this.#inTurn(async () => {
      await this.postgres.crash();
      await this.postgres.run();
    });
  }

  #inTurn(restart) {
    this.expectCuts();
    this.#restarts = this.#restarts.then(restart);
    return this.#restarts;
  }

  /** Returns what went wrong in it. */
  async round(faultCount) {
    this.#hasLostHost = false;
    this.machine.model.requests.length = 0;
    const names = Array.from({ length: faultCount }, () => this.pick(Object.keys(this.repertoire)));
    const soon = (action) => sleep(this.below(300)).then(action);
    const actions = Array.from({ length: ACTIONS_IN_A_ROUND }, () => {
      const [subject, kind, at] = [
        this.pick(this.subjects),
        this.pick(Object.keys(Subject.ACTIONS)),
        this.below(this.hostCount),
      ];
      return soon(() => subject.act(this.hosts[at], kind, () => this.#hasLostHost));
    });
    await Promise.all(names.map((name) => soon(() => this.repertoire[name](this))));
    for (const name of names) this.faults[name] = (this.faults[name] ?? 0) + 1;
    const problems = (await Promise.all(actions)).filter(Boolean);
    problems.push(...(await this.#check()));
    return problems.map((problem) => `${problem} (after: ${names.join(", ")})`);
  }

  /** Stops the hosts, and returns what they left running. */
  async stop() {
    await Promise.all(this.hosts.map((host) => host.stop()));
    for (const subject of this.subjects) this.#tally(subject);
    return [await eventually(() => this.#strays())].filter(Boolean);
  }

  async #check() {
    const host = this.pick(this.hosts);
    const problems = [];
    for (const subject of this.subjects) {
      const session = host.sessionOf(subject);
      const stuck = await eventually(async () => {
        const version = await session.route("version");
        return version === this.#version ? subject.pending(host) : `version ${version} answers, not ${this.#version}`;
      });
      problems.push(...(stuck ? [`${subject.id} is stuck: ${stuck}`] : await subject.losses(host)));
    }
    const panel = async () => (await callPanel(host.sessionOf(this.subjects[0]), "pulse", "/")).text;
    problems.push(await eventually(async () => ((await panel()) === "up" ? undefined : "the service is down")));
    problems.push(await eventually(() => this.#strays()));
    // Sessions come and go, so that what there is to check does not grow.
    if (this.subjects[0].sent.length > 60) {
      const old = this.subjects.shift();
      this.#tally(old);
      ok(await host.post("/api/sessions/delete", { sessionId: old.id }));
      this.subjects.push(new Subject((await host.create()).id));
    }
    return problems.filter(Boolean);
  }

  #tally({ sent }) {
    this.acknowledged += sent.filter(({ isAcknowledged }) => isAcknowledged).length;
  }

  /** Processes with this machine's home that no running host is answerable for. */
  #strays() {
    const live = this.hosts.filter(({ exitCode }) => exitCode === undefined).map(({ child }) => child.pid);
    const all = readdirSync("/proc").filter(
      (pid) => /^\d+$/.test(pid) && environmentOf(pid).includes(`HOME=${this.machine.home}\0`),
    );
    const known = new Set(live.flatMap((pid) => [pid, ...descendants(pid).map((one) => one.pid)]));
    const strays = all.filter((pid) => !known.has(Number(pid)));
    return strays.length > 0 ? `processes are left: ${strays}` : undefined;
  }

  async #launch(at) {
    const args = ["--watch", "--data-dir", join(this.machine.root, `data-${at}`), ...this.args];
    const host = await this.machine.launch({ args, env: ENV }).listening();
    if (this.postgres) await untilHealthy(host);
    return host;
  }
}

/** The last complaint of a check that goes on having one. */
async function eventually(complain) {
  for (const deadline = performance.now() + SETTLE_WITHIN_MS; ; await sleep(50)) {
    const complaint = await Promise.resolve()
      .then(complain)
      .catch((error) => error.message);
    if (!complaint || performance.now() > deadline) return complaint;
  }
}

function environmentOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/environ`, "latin1");
  } catch {
    return "";
  }
}
