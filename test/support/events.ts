import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { ok } from "./host.ts";
import { until } from "./wait.ts";

export async function publish(host, type, payload = {}, fields = {}) {
  return ok(await host.post("/api/events", { type, payload, ...fields }));
}

/** A route to `target`, which is a session, or else a spawn spec. */
export async function addRoute(host, eventType, target, fields = {}) {
  const to = target.id
    ? { kind: "session", sessionId: target.id }
    : target.kind
      ? target
      : { kind: "spawn", spec: target };
  return ok(await host.post("/api/routes", { eventType, target: to, ...fields })).route;
}

export async function deliveryOf(host, { deliveryId }) {
  return ok(await host.get(`/api/deliveries/${deliveryId}`)).delivery;
}

/** The delivery, once it has these values. */
export function untilDelivery(host, delivery, wanted = { outcome: "completed" }) {
  return until(async () => {
    const now = await deliveryOf(host, delivery);
    return Object.entries(wanted).every(([key, value]) => now[key] === value) && now;
  });
}

/** The events in a session's history, without reminders. */
export async function triggersOf(session) {
  return (await session.messages()).flatMap(({ trigger }) => (trigger && !trigger.retry ? trigger : []));
}

export function untilTrigger(session, type, nth = 0) {
  return until(async () => (await triggersOf(session)).filter((trigger) => trigger.type === type)[nth]);
}

export async function needsYou(host) {
  return ok(await host.get("/api/needs-you")).items;
}

export function untilStatus(session, status) {
  return until(async () => (await session.detail()).status === status);
}

/** Runs one of a session's tools by hand, and returns its details or throws its error. */
export async function runTool(session, name, args = {}) {
  const { isError, content, details } = ok(await session.post(`/tools/${name}`, args));
  if (isError) throw new Error(content[0].text);
  return details;
}

/** Runs `use` on the database of the machine's only data folder. */
export function withDatabase(machine, use) {
  const data = join(machine.home, ".pi-web/data");
  const database = new DatabaseSync(join(data, readdirSync(data)[0], "pi-web.db"), { timeout: 5000 });
  try {
    return use(database);
  } finally {
    database.close();
  }
}
