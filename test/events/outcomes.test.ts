import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import {
  addRoute,
  needsYou,
  newMachine,
  ok,
  publish,
  refusal,
  serve,
  tool,
  triggersOf,
  until,
  untilDelivery,
  untilStatus,
  withDatabase,
} from "../support/index.ts";

const AGENT = `import { publishEvent } from "pi-web-runner/kit";
export default { noTools: "builtin", customTools: [
  ${tool("work", 'return "worked"')},
  ${tool("hang", "await new Promise(() => {})")},
  ${tool("ask", 'return String(await ctx.ui.confirm("Go on?", "Sure?"))')},
  ${tool("again", 'await publishEvent({ type: "loop:again" }); return "published"')},
], extensions: [(pi) => pi.on("input", ({ text }) => ({ action: text.includes("skip:me") ? "handled" : "continue" }))] };`;

const env = { PI_WEB_DELIVERY_RETRY_MS: "20,20" };
const BROKEN = { status: 400 };
const send = async (host, type = "job:run") =>
  (await publish(host, type, {}, { target: { sessionId: "default", deliverAs: "followUp" } })).deliveries[0];

test("a turn that fails before any tool is tried again, ahead of later events and with no second copy", async () => {
  const { host, session, model } = await serve(AGENT, { env });
  model.script.push(BROKEN, BROKEN, "At last");
  const [first, second] = [await send(host), await send(host, "job:next")];
  await untilDelivery(host, second);
  expect(await untilDelivery(host, first)).toMatchObject({ result: "At last" });
  const sent = (await session.messages()).flatMap(({ trigger }) =>
    trigger ? `${trigger.type}${trigger.retry ? " again" : ""}` : [],
  );
  expect(sent).toEqual(["job:run", "job:run again", "job:run again", "job:next"]);
  expect(JSON.stringify(model.requests[2]).match(/Event job:run/g)).toHaveLength(1);
  expect(await needsYou(host)).toEqual([]);
});

test("one that keeps failing, fails after a tool or is aborted needs a person, who can retry or dismiss it", async () => {
  const { host, session, model } = await serve(AGENT, { env });
  model.script.push(BROKEN, BROKEN, BROKEN, { tool: "work" }, BROKEN, {
    deltas: ["slow"],
    hold: new Promise(() => {}),
  });
  const deliveries = [await send(host), await send(host), await send(host)];
  await until(() => model.requests.length === 6);
  ok(await session.post("/abort"));
  await untilDelivery(host, deliveries[2], { status: "failed" });
  expect((await needsYou(host)).map(({ kind, id, delivery }) => [kind, id, delivery.error])).toEqual([
    ["failed", deliveries[0].deliveryId, expect.stringContaining("scripted 400")],
    ["failed", deliveries[1].deliveryId, expect.stringContaining("scripted 400")],
    ["failed", deliveries[2].deliveryId, "The turn was aborted."],
  ]);

  const act = (at, action) => host.post(`/api/deliveries/${deliveries[at].deliveryId}/${action}`);
  ok(await act(0, "retry"));
  await untilDelivery(host, deliveries[0]);
  expect(refusal(await act(0, "retry"))).toBe("409 NOT_FAILED");
  expect(await triggersOf(session)).toHaveLength(3);
  // Where the model can no longer see the event, it gets all of it again.
  await session.ask("/new");
  await session.stop();
  ok(await act(1, "retry"));
  await untilDelivery(host, deliveries[1]);
  expect((await triggersOf(session)).map(({ deliveryId }) => deliveryId)).toEqual([deliveries[1].deliveryId]);
  ok(await act(2, "dismiss"));
  expect(await needsYou(host)).toEqual([]);
});

test.each(["runner", "host"])("a killed %s has its turn tried again only if no tool had run", async (victim) => {
  const machine = await newMachine();
  const { model } = machine;
  let host = await machine.serve(AGENT, { env });
  const kill = async () => {
    if (victim === "runner") return process.kill((await host.session.detail()).pid, "SIGKILL");
    await host.stop("SIGKILL");
    host = await machine.serve(undefined, { env });
  };
  model.script.push({ deltas: ["slow"], hold: new Promise(() => {}) });
  const early = await send(host);
  await untilDelivery(host, early, { outcome: "running" });
  await until(() => model.requests.length === 1);
  await kill();
  await untilDelivery(host, early);

  const stream = await host.session.stream();
  model.script.push({ tool: "hang" });
  const late = await send(host);
  await stream.chunk("tool-input-available");
  await kill();
  expect((await untilDelivery(host, late, { status: "failed" })).error).toMatch("interrupted");
  expect(await triggersOf(host.session)).toHaveLength(2);
  expect(model.requests).toHaveLength(3);
});

test("with no model, or an agent that does not load, a delivery fails with the cause", async () => {
  const { machine, host, session } = await serve(AGENT, { env, withModel: false });
  const delivery = await send(host);
  expect((await untilDelivery(host, delivery, { status: "failed" })).error).toMatch("No model is configured");
  machine.configureModel();
  ok(await host.post(`/api/deliveries/${delivery.deliveryId}/retry`));
  await untilDelivery(host, delivery);
  expect(await triggersOf(session)).toHaveLength(1);

  machine.write("export default {");
  await addRoute(host, "job:spawn", {});
  const { deliveries } = await publish(host, "job:spawn");
  expect((await untilDelivery(host, deliveries[0], { status: "failed" })).error).toMatch("index.ts:1");
});

test("an event that an extension handles is recorded as that", async () => {
  const { host, session } = await serve(AGENT);
  await untilDelivery(host, await send(host, "skip:me"), { status: "handled", outcome: "completed" });
  await untilDelivery(host, await send(host));
  expect(await triggersOf(session)).toHaveLength(1);
});

test("a chain of events ends at its depth limit", async () => {
  const { host, session } = await serve(AGENT);
  await addRoute(host, "loop:again", session, { promptTemplate: "call again" });
  await publish(host, "loop:again");
  await until(async () => (await session.history()).at(-1)?.match(/^assistant: .*the chain ends here/));
  expect((await host.get("/api/events")).body.events).toHaveLength(10);
});

test("a dialog of an unattended run is listed, announced, and cancelled when nobody answers", async () => {
  const secret = `whsec_${Buffer.from("a secret of some length").toString("base64")}`;
  const heard = [];
  const listener = createServer(async (request, response) => {
    heard.push(new Webhook(secret).verify(await text(request), request.headers));
    response.writeHead(heard.length === 1 ? 500 : 204).end();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => listener.close());
  const { host } = await serve(AGENT, {
    env: {
      PI_WEB_UNATTENDED_DIALOG_MS: "2500",
      PI_WEB_NOTIFY_URL: `http://127.0.0.1:${listener.address().port}/`,
      PI_WEB_NOTIFY_SECRET: secret,
    },
  });
  await addRoute(host, "job:ask", { promptTemplate: "call ask" });

  const unanswered = await publish(host, "job:ask", {}, { summary: "Nightly" });
  const item = await until(async () => (await needsYou(host))[0]);
  expect(item).toMatchObject({
    kind: "dialog",
    sessionName: "Nightly",
    request: { title: "Go on?" },
    expiresAt: expect.any(String),
  });
  expect((await untilDelivery(host, unanswered.deliveries[0])).result).toBe("tool said: false");
  const announcement = {
    kind: "dialog",
    id: item.id,
    text: `A dialog is open in pi-web: ${host.url}/s/${item.sessionId}`,
  };
  await expect.poll(() => heard).toMatchObject([announcement, announcement]);

  const answered = await publish(host, "job:ask");
  const { sessionId, request } = await until(async () => (await needsYou(host))[0]);
  await host.sessionOf({ id: sessionId }).answer(request, { confirmed: true });
  expect((await untilDelivery(host, answered.deliveries[0])).result).toBe("tool said: true");
  await untilStatus(host.sessionOf({ id: sessionId }), "stopped");
});

test("a spawned session that had finished when its host died is closed by the next", async () => {
  const { machine, host } = await serve(AGENT);
  await addRoute(host, "job:spawn", {});
  const [id] = (await publish(host, "job:spawn")).spawnedSessions;
  await untilStatus(host.sessionOf({ id }), "stopped");
  await host.stop();
  withDatabase(machine, (database) => database.exec("update sessions set stopped = 0"));
  await untilStatus((await machine.serve()).sessionOf({ id }), "stopped");
});
