import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { textOf } from "../../src/testing/model.ts";
import { agentWith, tool } from "../support/files.ts";
import { ok } from "../support/host.ts";
import { serviceFiles, serviceWith } from "../support/services.ts";

const ANSWER_WITHIN_MS = 60_000;

export function agentFiles(version) {
  const routes = { put: "({ body }) => state.set(body.key, body.key)", version: `() => ${version}` };
  return {
    "index.ts": agentWith(routes, { fields: `noTools: "builtin", customTools: [${tool("work", 'return "done"')}]` }),
  };
}

export const SERVICE = serviceFiles(
  "pulse",
  serviceWith("pulse", 'options.announcePanel(Bun.serve({ fetch: () => new Response("up") }).port);'),
  { panel: {} },
);

/** One session, with all that it was sent and whether each was acknowledged. */
export class Subject {
  sent = [];

  constructor(id) {
    this.id = id;
  }

  /** Each gets a name of its own, by which it is found again. */
  static ACTIONS = {
    prompt: (session, name) => session.post("/messages", { message: name }),
    tool: (session, name) => session.post("/steer", { message: `${name}\ncall work` }),
    route: (session, key) => session.post("/agent-routes/put", { key }),
    state: (session, key) => session.post("/state", { key, value: key }),
    upload: (session, name) => session.upload(name, name.repeat(500)),
    event: ({ host, id }, name) =>
      host.post("/api/events", {
        type: "chaos:item",
        payload: { name },
        target: { sessionId: id, deliverAs: "followUp" },
      }),
  };

  /** Returns what is wrong with the answer, if anything. Only a host that was killed may give none. */
  async act(host, kind, mayBeCutOff) {
    const item = { kind, name: randomUUID(), isAcknowledged: false };
    this.sent.push(item);
    const silence = sleep(ANSWER_WITHIN_MS, "silence", { ref: false });
    const answer = await Promise.race([
      Subject.ACTIONS[kind](host.sessionOf(this), item.name).catch((error) => error),
      silence,
    ]);
    if (answer === "silence") return `a ${kind} got no answer`;
    if (answer instanceof Error) return mayBeCutOff() ? undefined : `a ${kind} was cut off: ${answer.message}`;
    item.isAcknowledged = answer.status < 300;
    return item.isAcknowledged || answer.body?.error?.code ? undefined : `a ${kind} got ${answer.status} with no code`;
  }

  /** What it is still busy with. */
  async pending(host) {
    const session = host.sessionOf(this);
    const { activity, status } = await session.detail();
    const { steering, followUp } = ok(await session.get("/queue"));
    const deliveries = ok(await session.get("/deliveries")).deliveries.filter(
      ({ outcome }) => !outcome || outcome === "running",
    );
    return activity === "working" || steering.length + followUp.length + deliveries.length > 0
      ? JSON.stringify({ status, activity, steering, followUp, deliveries })
      : undefined;
  }

  /** What was acknowledged and is missing, and what is there twice. */
  async losses(host) {
    const session = host.sessionOf(this);
    const state = await session.state();
    const said = (await session.messages())
      .filter(({ role }) => role === "user")
      .map((message) => message.trigger?.payload.name ?? textOf(message).split("\n")[0]);
    const { attachments } = ok(await session.get("/attachments"));
    const problems = [];
    for (const item of this.sent) {
      const { kind, name, isAcknowledged } = item;
      const files = attachments.filter((one) => one.name === name);
      const count =
        kind === "upload"
          ? files.length
          : kind === "route" || kind === "state"
            ? Number(state[name]?.value === name)
            : said.filter((text) => text === name).length;
      if (count > 1 || (isAcknowledged && count === 0))
        problems.push(`the ${kind} ${name} is there ${count} times in ${this.id}`);
      if (files[0] && (await host.get(files[0].displayUrl)).text !== name.repeat(500))
        problems.push(`the upload ${name} is damaged`);
    }
    return problems;
  }
}
