import { createHmac } from "node:crypto";

import { sign as signAsGitHub } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import {
  addRoute,
  newMachine,
  ok,
  refusal,
  serveForAll,
  triggersOf,
  until,
  untilDelivery,
  untilTrigger,
} from "../support/index.ts";

const hmac = (secret, text) => createHmac("sha256", secret).update(text).digest("hex");
const call = (host, { path }, body, headers) => host.post(path, body, { token: false, headers });

async function fromGitHub(
  host,
  webhook,
  { event = "issues", id = "guid-1", payload = {}, form = false, secret = webhook.secret } = {},
) {
  const body = form ? String(new URLSearchParams({ payload: JSON.stringify(payload) })) : JSON.stringify(payload);
  return call(host, webhook, body, {
    host: "tunnel.example",
    "content-type": form ? "application/x-www-form-urlencoded" : "application/json",
    "x-github-event": event,
    "x-github-delivery": id,
    "x-hub-signature-256": await signAsGitHub(secret, body),
  });
}

describe("webhooks", () => {
  const it = serveForAll('export default { noTools: "all" };');
  const create = async (fields) => {
    const { status, body } = await it.host.post("/api/webhooks", fields);
    expect(status).toBe(201);
    return body.webhook;
  };

  test("a signed call starts a session, and the caller can look up the outcome", async () => {
    const { host, model } = it;
    const { runnerId } = (await host.get("/api/host")).body;
    const webhook = await create({
      name: " Deploy Bot! ",
      source: "ci",
      runnerId,
      prompt: "Check build {{build.id}}",
      eventFilter: ["done"],
    });
    expect(webhook.eventType).toBe("webhook:deploy-bot");
    const send = (body) => call(host, webhook, body, { "x-webhook-signature": hmac(webhook.secret, body) });
    expect((await send('{"type":"started"}')).body).toMatchObject({ ok: true, filtered: true });
    expect(refusal(await send("{oops"))).toBe("400 INVALID_JSON");

    model.script.push("It is fine.");
    const fired = ok(await send('\uFEFF{"type":"done","build":{"id":12}}\r\n'));
    expect(fired.sessionIds).toEqual(fired.spawnedSessions);
    const look = (path = fired.statusUrl) => host.get(path, { token: false, headers: { host: "tunnel.example" } });
    await expect
      .poll(async () => (await look()).body, { timeout: 20_000 })
      .toMatchObject({ outcome: "completed", deliveries: [{ result: "It is fine." }] });
    expect(refusal(await look(fired.statusUrl.replace(fired.eventId, "evt_other")))).toBe("401 INVALID_SIGNATURE");
    expect(refusal(await look("/api/webhooks"))).toBe("403 FORBIDDEN");
    expect(await triggersOf(host.sessionOf({ id: fired.sessionIds[0] }))).toMatchObject([
      { prompt: "Check build 12", payload: { externalType: "done" } },
    ]);

    expect((await host.post("/api/webhooks", { name: "deploy-bot" })).body.error.fields).toEqual(["name"]);
    ok(await host.request("PUT", `/api/webhooks/${webhook.id}`, { body: { enabled: false } }));
    expect(refusal(await send("{}"))).toBe("404 NOT_FOUND");
    ok(await host.request("DELETE", `/api/webhooks/${webhook.id}`));
    expect((await host.get("/api/routes?eventType=webhook:deploy-bot")).body.routes).toEqual([]);
  });

  test("a timestamp must be recent and a nonce new, but one that was refused is not spent", async () => {
    const { host } = it;
    const webhook = await create({ name: "timed" });
    const send = (offsetMs, secret = webhook.secret) => {
      const time = new Date(Date.now() + offsetMs).toISOString();
      return call(host, webhook, "[1]", {
        "x-webhook-timestamp": time,
        "x-webhook-nonce": "n1",
        "x-webhook-signature": hmac(secret, `${time}.n1.[1]`),
      });
    };
    expect(refusal(await send(0))).toBe("503 NO_ROUTE");
    await addRoute(host, "webhook:timed", it.session);
    for (const refused of [
      send(-301_000),
      send(60_000),
      send(0, "wrong"),
      call(host, webhook, "{}"),
      host.post(webhook.path, {}),
    ])
      expect(refusal(await refused)).toBe("401 INVALID_SIGNATURE");
    const { statusUrl } = ok(await send(0));
    expect(refusal(await send(0))).toBe("409 NONCE_REUSED");
    expect((await untilTrigger(it.session, "webhook:timed")).payload).toEqual({ body: [1], externalType: "webhook" });
    await until(async () => (await host.get(statusUrl)).body.outcome === "completed");
    expect((await host.get(statusUrl)).body.deliveries[0].result).toBeUndefined();
  });

  test("GitHub's calls are taken as JSON or as a form, by event name and dotted filters", async () => {
    const { host } = it;
    const session = await host.create();
    const webhook = await create({ name: "github", eventFilter: ["issues.opened", "push", "ping"] });
    await addRoute(host, "webhook:github", session, { filters: [{ field: "issue.labels.name", value: "bug" }] });
    const payload = { action: "opened", issue: { title: "a+b & é=100%", labels: [{ name: "ui" }, { name: "Bug" }] } };
    const send = async (options) => ok(await fromGitHub(host, webhook, { payload, ...options }));
    expect((await send({ event: "ping" })).filtered).toBe(true);
    expect((await send({ payload: { ...payload, action: "closed" } })).filtered).toBe(true);
    expect((await send({ id: "a", payload: { action: "opened" } })).sessionIds).toEqual([]);
    expect(refusal(await fromGitHub(host, webhook, { secret: "wrong" }))).toBe("401 INVALID_SIGNATURE");
    await send({ id: "b" });
    await send({ id: "c", form: true });
    await untilTrigger(session, "webhook:github", 1);
    expect((await triggersOf(session)).map((trigger) => trigger.payload)).toEqual(
      [1, 2].map(() => ({ ...payload, externalType: "issues" })),
    );
  });

  test("Standard Webhooks, as its own library signs them", async () => {
    const { host } = it;
    const webhook = await create({ name: "standard" });
    await addRoute(host, "webhook:standard", it.session);
    const send = (date, body = '{"type":"user.created"}') =>
      call(host, webhook, body, {
        "webhook-id": "msg_1",
        "webhook-timestamp": Math.floor(date / 1000),
        "webhook-signature": `v1,b2xk ${new Webhook(webhook.secret).sign("msg_1", new Date(date), '{"type":"user.created"}')}`,
      });
    expect(refusal(await send(Date.now() - 400_000))).toBe("401 INVALID_SIGNATURE");
    expect(refusal(await send(Date.now(), "{}"))).toBe("401 INVALID_SIGNATURE");
    expect([ok(await send(Date.now())).created, ok(await send(Date.now())).created]).toEqual([true, false]);
    expect(refusal(await call(host, webhook, "{}", { "content-length": 5 * 1024 * 1024 + 1 }))).toBe(
      "413 PAYLOAD_TOO_LARGE",
    );
  });
});

test("one delivery id is run once: twice at once, with the host killed just after, and again after the restart", async () => {
  const machine = await newMachine();
  const agent =
    'export default { noTools: "all", subscriptions: [{ name: "github", on: "webhook", secretEnv: "HOOK_SECRET", spawn: true }] };';
  const options = { env: { PI_WEB_DELIVERY_RETRY_MS: "10,10" } };
  const webhook = { path: "/api/webhooks/github/fire", secret: "from the env file" };
  const first = await machine.serve(agent, options);
  await first.printed(/HOOK_SECRET is not set/);
  expect(refusal(await fromGitHub(first, webhook))).toBe("401 INVALID_SIGNATURE");
  machine.write({ ".env": `\uFEFFHOOK_SECRET="${webhook.secret}"\r\n` });
  const answers = (await Promise.all([fromGitHub(first, webhook), fromGitHub(first, webhook)])).map(ok);
  await first.stop("SIGKILL");

  const host = await machine.launch(options).listening();
  answers.push(ok(await fromGitHub(host, webhook)));
  expect(answers.map(({ created }) => created).sort()).toEqual([false, false, true]);
  const { deliveries } = (await host.get(`/api/events/${answers[2].eventId}/deliveries`)).body;
  expect(deliveries).toHaveLength(1);
  await untilDelivery(host, deliveries[0]);
  expect(await triggersOf(host.sessionOf({ id: deliveries[0].sessionId }))).toHaveLength(1);
  expect((await host.get("/api/webhooks")).text).not.toContain(webhook.secret);
});
