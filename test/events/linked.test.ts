import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  addRoute,
  deliveryOf,
  needsYou,
  newMachine,
  ok,
  publish,
  refusal,
  runTool,
  serve,
  serveForAll,
  textOf,
  triggersOf,
  until,
  untilDelivery,
  untilStatus,
  untilTrigger,
} from "../support/index.ts";

const AGENT = "export default {};";
const QUESTION = 'call AskUserQuestion {"questions":[{"question":"Which colour?","options":["red","blue"]}]}';
const spawn = async (parent, prompt, fields) =>
  parent.host.sessionOf({ id: (await runTool(parent, "spawn_session", { prompt, ...fields })).sessionId });
const respond = (host, { deliveryId }, answer) => host.post(`/api/deliveries/${deliveryId}/response`, answer);

describe("linked sessions", () => {
  const it = serveForAll(AGENT);

  test("a child reports its end, takes more work, and closes on ack", async () => {
    const { host, model } = it;
    const parent = await host.create({ env: { COLOUR: "teal" } });
    const long = "x".repeat(5000);
    model.script.push({ tool: "bash", args: { command: "echo $COLOUR" } }, long);
    const child = await spawn(parent, "Find the colour", { autoClose: false });
    const done = await untilTrigger(parent, "lifecycle:session_complete");
    expect(done).toMatchObject({
      responseRequired: true,
      source: { id: child.id },
      payload: { summary: long.slice(0, 4000), exitReason: "completed", exitCode: 0 },
    });
    expect(readFileSync(done.payload.fullOutputPath, "utf8")).toBe(long);
    expect((await child.history())[2]).toBe("toolResult: teal\n");
    expect((await host.get(`/api/sessions?parent=${parent.id}`)).body.sessions).toMatchObject([
      { sessionId: child.id, parentSessionId: parent.id, status: "live" },
    ]);

    await runTool(parent, "respond_to_trigger", {
      triggerId: done.deliveryId,
      action: "followUp",
      response: "Once more",
    });
    const again = await untilTrigger(parent, "lifecycle:session_complete", 1);
    expect(again.payload.summary).toMatch(/\nOnce more$/);
    await runTool(parent, "respond_to_trigger", { triggerId: again.deliveryId, response: "Thanks" });
    await untilStatus(child, "stopped");
    expect(await deliveryOf(host, again)).toMatchObject({
      status: "responded",
      response: { action: "ack", text: "Thanks" },
      respondable: false,
    });
  });

  test("a child's question and plan wait for the parent's answer", async () => {
    const parent = await it.host.create();
    const child = await spawn(parent, QUESTION);
    const question = await untilTrigger(parent, "lifecycle:ask_question");
    expect(question.payload).toMatchObject({ question: "Which colour?", options: ["red", "blue"] });
    expect(textOf((await parent.messages())[0])).toMatch(`respond_to_trigger with triggerId "${question.deliveryId}"`);
    await untilDelivery(it.host, question);
    await parent.ask(`call respond_to_trigger {"triggerId":"${question.deliveryId}","response":"blue"}`);
    expect((await untilTrigger(parent, "lifecycle:session_complete")).payload.summary).toBe(
      'tool said: {"response":"blue"}',
    );
    await untilStatus(child, "stopped");

    await runTool(parent, "send_message", {
      sessionId: child.id,
      message: 'call plan_mode {"title":"Paint","steps":[{"title":"Buy"}]}',
    });
    const plan = await untilTrigger(parent, "lifecycle:plan_review");
    expect(plan.payload).toEqual({ title: "Paint", steps: [{ title: "Buy" }] });
    expect((await respond(it.host, plan, { response: "ok", action: "maybe" })).body.error.fields).toEqual(["action"]);
    expect((await respond(it.host, plan, { response: " " })).body.error.fields).toEqual(["response"]);
    const both = await Promise.all([1, 2].map(() => respond(it.host, plan, { response: "Two coats", action: "edit" })));
    expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
    expect((await untilTrigger(parent, "lifecycle:session_complete", 1)).payload.summary).toMatch(
      '{"action":"edit","response":"Two coats"}',
    );
  });

  test("a parent hands a question to the person, whose answer reaches the child", async () => {
    const parent = await it.host.create();
    await spawn(parent, QUESTION);
    const question = await untilTrigger(parent, "lifecycle:ask_question");
    const escalate = () =>
      runTool(parent, "escalate_trigger", { triggerId: question.deliveryId, context: "I am colour-blind" });
    expect(await escalate()).toEqual(await escalate());
    const items = await needsYou(it.host);
    expect(items).toMatchObject([
      {
        kind: "escalation",
        event: { payload: { reason: "I am colour-blind", originalTriggerId: question.deliveryId } },
      },
    ]);
    expect(ok(await respond(it.host, items[0].delivery, { response: "red" })).relayed).toBe(true);
    expect((await untilTrigger(parent, "lifecycle:session_complete")).payload.summary).toMatch("red");
    expect((await deliveryOf(it.host, question)).status).toBe("responded");
    expect(await needsYou(it.host)).toEqual([]);
  });

  test("an answer whose asker has gone is delivered when it is back, and its parent hears that it was stopped", async () => {
    const parent = await it.host.create();
    const child = await spawn(parent, QUESTION);
    const question = await untilTrigger(parent, "lifecycle:ask_question");
    await child.stop();
    expect((await untilTrigger(parent, "lifecycle:session_complete")).payload).toMatchObject({
      exitReason: "killed",
      exitCode: 130,
    });
    ok(await respond(it.host, question, { response: "blue" }));
    await it.host.create({ resumeId: child.id });
    expect((await untilTrigger(child, "lifecycle:response")).payload).toMatchObject({
      response: "blue",
      eventId: question.eventId,
    });
    for (const { id } of await needsYou(it.host)) ok(await it.host.post(`/api/deliveries/${id}/dismiss`));
  });

  test("a session acts only on itself, its parent and its children", async () => {
    const { host } = it;
    const [parent, stranger] = [await host.create(), await host.create()];
    const spy = await runTool(stranger, "subscribe_trigger", { triggerType: "lifecycle:session_complete" });
    const child = await spawn(parent, "Hello", { autoClose: false });
    const done = await untilTrigger(parent, "lifecycle:session_complete");
    expect(await triggersOf(stranger)).toEqual([]);
    const global = await addRoute(host, "x:y", {});
    const sessionId = stranger.id;
    for (const [name, args] of [
      ["subscribe_trigger", { triggerType: "x:y", sessionId }],
      ["list_runner_triggers", { sessionId }],
      ["list_available_triggers", { sessionId }],
      ["publish_event", { type: "x:z", sessionId }],
      ["send_message", { message: "hi", sessionId }],
      ["unsubscribe_trigger", { subscriptionId: spy.subscriptionId }],
      ["unsubscribe_trigger", { subscriptionId: global.routeId }],
      ["update_trigger_subscription", { subscriptionId: spy.subscriptionId, filters: [] }],
    ])
      await expect(runTool(parent, name, args)).rejects.toThrow(
        "is not this session, its parent or one of its children",
      );
    await expect(
      runTool(stranger, "respond_to_trigger", { triggerId: done.deliveryId, response: "x" }),
    ).rejects.toThrow("was sent no trigger");
    await expect(runTool(stranger, "publish_event", { type: "webhook:github" })).rejects.toThrow(
      "the host's to publish",
    );
    await expect(
      runTool(parent, "spawn_session", { prompt: "x", model: { provider: "scripted", id: "tw" } }),
    ).rejects.toThrow('Did you mean "scripted/two"');

    expect(await runTool(child, "send_message", { message: "From below", target: "parent" })).toEqual({
      sentTo: [parent.id],
    });
    expect((await untilTrigger(parent, "lifecycle:message")).payload).toEqual({ message: "From below" });
    expect(await runTool(parent, "send_message", { message: "From above", target: "children" })).toEqual({
      sentTo: [child.id],
    });
    expect((await untilTrigger(child, "lifecycle:message")).prompt).toBe("From above");
  });

  test("a child is not left waiting by a parent that is erased, nor a parent by a child that is given up", async () => {
    const { host, model } = it;
    const parent = await host.create();
    const stream = await parent.stream();
    model.script.push({ deltas: ["slow"], hold: new Promise(() => {}) });
    const aborted = await spawn(parent, "Work");
    await until(() => model.script.length === 0);
    ok(await aborted.post("/abort"));
    ok(await host.post(`/api/deliveries/${(await until(async () => (await needsYou(host))[0])).id}/dismiss`));
    expect((await untilTrigger(parent, "lifecycle:session_complete")).payload.exitReason).toBe("killed");
    await stream.turn();

    const asking = await spawn(parent, QUESTION);
    await untilTrigger(parent, "lifecycle:ask_question");
    const order = { triggerType: "time:timer_fired", sessionId: parent.id, params: { duration: 1, message: "Obey" } };
    await expect(runTool(asking, "subscribe_trigger", order)).rejects.toThrow("cannot instruct its parent");
    ok(await host.post("/api/sessions/delete", { sessionId: parent.id }));
    await untilStatus(asking, "stopped");
    expect((await asking.history()).at(-1)).toMatch("has been erased");
  });

  test("an agent lists, subscribes, updates, publishes and unsubscribes", async () => {
    const session = await it.host.create();
    const use = (name, args) => runTool(session, name, args);
    const { subscriptionId } = await use("subscribe_trigger", {
      triggerType: "news:item",
      filters: [{ field: "topic", value: "art" }],
    });
    await use("subscribe_trigger", { triggerType: "time:cron", params: { cron: "0 9 1 1 *", message: "Review" } });
    expect((await use("list_available_triggers")).triggers.map(({ type, subscribed }) => [type, subscribed])).toEqual([
      ["time:timer_fired", false],
      ["time:at", false],
      ["time:cron", true],
    ]);
    expect((await use("publish_event", { type: "news:item", payload: { topic: "sport" } })).deliveries).toBe(0);
    await use("update_trigger_subscription", {
      triggerType: "news:item",
      filters: [{ field: "topic", value: "sport" }],
    });
    expect((await use("publish_event", { type: "news:item", payload: { topic: "sport" } })).deliveries).toBe(1);
    expect((await use("list_runner_triggers")).sessionLocal).toMatchObject([
      { subscriptionId, source: "news" },
      { triggerType: "time:cron" },
    ]);
    expect((await use("unsubscribe_trigger", { subscriptionId })).removed).toEqual([subscriptionId]);
    expect(await use("unsubscribe_trigger", { subscriptionId })).toEqual({ ok: true, removed: [] });
    expect((await use("unsubscribe_trigger", { triggerType: "time:cron" })).removed).toHaveLength(1);
    await expect(use("subscribe_trigger", { triggerType: "time:cron", params: { cron: "soon" } })).rejects.toThrow(
      "params.cron",
    );
    expect((await use("list_models")).models).toContainEqual({ provider: "scripted", id: "two" });
  });

  test("with no parent, questions and plans go to the person", async () => {
    const session = await it.host.create();
    const stream = await session.stream();
    await session.send(QUESTION);
    await session.answer(await stream.request("select"), { value: "Something else…" });
    await session.answer(await stream.request("input"), { value: "green" });
    await stream.turn();
    await session.send('call plan_mode {"title":"Paint"}');
    await session.answer(await stream.request("select"), { value: "Approve" });
    await stream.turn();
    stream.close();
    expect((await session.history()).filter((line) => line.startsWith("toolResult"))).toEqual([
      'toolResult: {"response":"green"}',
      'toolResult: {"action":"approve","response":"Approve"}',
    ]);
  });

  test("a contract's own actions are the only ones taken, and a delivery without one takes no answer", async () => {
    const { host } = it;
    const send = async (fields) =>
      (await publish(host, "ask:ship", {}, { target: { sessionId: "default" }, ...fields })).deliveries[0];
    expect(refusal(await respond(host, await send(), { response: "x" }))).toBe("400 INVALID_REQUEST");
    const asked = await send({ responseContract: { actions: ["ship", "hold"], ttlMs: 50, escalate: false } });
    await untilDelivery(host, asked, { status: "expired", respondable: true });
    expect(await needsYou(host)).toEqual([]);
    expect(refusal(await respond(host, asked, { response: "x", action: "approve" }))).toBe("400 VALIDATION_FAILED");
    expect(ok(await respond(host, asked, { response: "Go", action: "ship" })).relayed).toBe(false);
  });
});

test("an unanswered question goes to the parent's parent, then to the person, across a restart", async () => {
  const machine = await newMachine();
  const options = { env: { PI_WEB_PARENT_ANSWER_MS: "1500" } };
  const first = await machine.serve(AGENT, options);
  const middle = await spawn(first.session, `call spawn_session ${JSON.stringify({ prompt: QUESTION })}`);
  const question = await untilTrigger(middle, "lifecycle:ask_question");
  const passedOn = await untilTrigger(first.session, "lifecycle:ask_question");
  expect(passedOn.eventId).toBe(question.eventId);
  expect((await deliveryOf(first, question)).status).toBe("escalated");
  // The middle one has not finished while its own child is at work.
  expect(await triggersOf(first.session)).toHaveLength(1);
  await first.stop("SIGKILL");

  const host = await machine.serve(undefined, options);
  const item = await until(async () => (await needsYou(host)).find(({ id }) => id === passedOn.deliveryId));
  expect(item).toMatchObject({ kind: "escalation", delivery: { status: "expired", respondable: true } });
  ok(await respond(host, item.delivery, { response: "blue" }));
  expect(refusal(await respond(host, question, { response: "red" }))).toBe("409 ALREADY_ANSWERED");
  expect((await untilTrigger(host.sessionOf(question.source), "lifecycle:response")).payload.response).toBe("blue");
});

test("a child that runs into a usage limit says so", async () => {
  const { session, model } = await serve(AGENT, { env: { PI_WEB_DELIVERY_RETRY_MS: "off" } });
  model.respond = (messages) => (textOf(messages.at(-1)).endsWith("Spend") ? { status: 429 } : undefined);
  await spawn(session, "Spend");
  expect((await untilTrigger(session, "lifecycle:session_error")).payload.message).toMatch("429");
  expect((await untilTrigger(session, "lifecycle:session_complete")).payload).toMatchObject({
    exitReason: "error",
    exitCode: 1,
  });
});

test.each([
  ['noTools: "builtin"', []],
  ['tools: ["read", "publish_event"]', ["read", "publish_event"]],
])("under %s an agent gets only the tools that it names", async (fields, names) => {
  const { session } = await serve(`export default { ${fields} };`);
  expect((await session.get("/agent")).body.tools.filter(({ active }) => active).map(({ name }) => name)).toEqual(
    names,
  );
});
