import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../cluster/cluster.ts";
import { Lease } from "../cluster/lease.ts";
import { liveStatus } from "../host/status.ts";
import { asUrlHost } from "../http/access.ts";
import { Forwarder } from "../http/forward.ts";
import { RelayReceiver } from "../http/relay/receiver.ts";
import { RelaySender } from "../http/relay/sender.ts";
import { PiWebError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { postgresDialect } from "../store/postgres.ts";
import { openStore, type Store } from "../store/store.ts";
import type { Config } from "./config.ts";
import { type Ground, type OpenParts, wireParts } from "./parts.ts";

export const SOURCE_KEY = "source";
/** For a dead host's lease to run out, and its session to start elsewhere. */
const TAKEOVER_MS = 15_000;

const newSecret = () => randomBytes(32).toString("base64url");

/** The parts of one of several hosts, under a new lease. `former` is the last one that it had. */
export async function openClustered(config: Config, ground: Ground, former?: number): Promise<OpenParts> {
  const { database = "", advertise, graceMs } = config.cluster ?? {};
  const { origin, port } = new URL(ground.url);
  const isEverywhere = ["0.0.0.0", "::"].includes(config.listen.address);
  const lease = await Lease.take(
    database,
    (local) => advertise ?? (isEverywhere && local ? `http://${asUrlHost(local)}:${port}` : origin),
    former,
  );
  const { dialect, cutOff } = postgresDialect(database, lease.number);
  try {
    const store = await openStore(dialect, { isMigrated: true });
    const cluster = new Cluster(lease, store.owners);
    await cluster.join();
    const parts = await wireParts(await inCommon(config, store), ground, { store, peers: cluster });
    const { sessions, events, services } = parts;
    const forwarder = new Forwarder({
      peers: cluster,
      lease: lease.number,
      secret: await store.meta.getOrSet("peer-secret", newSecret()),
      patienceMs: config.drainMs + TAKEOVER_MS,
      bodyLimit: Math.max(LIMITS.messageBodyBytes, config.http.uploadLimit + LIMITS.bodyBytes),
      isMember: (number) => cluster.isMember(number),
    });
    const relay = { sender: new RelaySender(forwarder, lease.number), receiver: new RelayReceiver() };
    cluster.local = {
      capacity: config.host.maxRunners,
      runners: () => sessions.host.residents.count,
      presence: () => ({
        sessions: Object.fromEntries(
          [...sessions.inMemory]
            .map((session) => [session.id, liveStatus(session)] as const)
            .filter(([, { status }]) => status === "live" || status === "starting" || status === "failed"),
        ),
        dialogs: events.attention.dialogs,
      }),
    };
    let isLeaving = false;
    void lease.lost.then((reason) => {
      if (isLeaving) return;
      // Other hosts are about to run these sessions and services, so nothing here gets to finish.
      ground.spares.killTaken(new PiWebError("STORE_UNAVAILABLE", `The host lost its lease: ${reason}.`));
      cutOff();
    });

    return {
      ...parts,
      forwarder,
      relay,
      lease: lease.number,
      lost: lease.lost,
      isAvailable: () => lease.isHeld,
      async drain(ms) {
        const balancerKnows = sleep(cluster.hasOthers ? graceMs : 0);
        sessions.host.isDraining = true;
        await cluster.drain(() => services[Symbol.asyncDispose]());
        await Promise.all([sessions.handOverAll(performance.now() + ms), balancerKnows]);
        await relay.receiver.idle();
      },
      async close() {
        await parts.close();
        isLeaving = true;
        await cluster.leave();
        cutOff();
        await Promise.allSettled([forwarder[Symbol.asyncDispose](), store.close()]);
      },
    };
  } catch (error) {
    await lease.giveBack();
    cutOff();
    throw error;
  }
}

/** The token that a cluster's hosts take when they are given none. */
export function sharedToken({ meta }: Store): Promise<string> {
  return meta.getOrSet("token", newSecret());
}

/** All hosts call the agent what the first did, wherever it lies on their own machines, and take one token. */
async function inCommon(config: Config, store: Store): Promise<Config> {
  const { source } = config.host;
  const name = await store.meta.getOrSet(SOURCE_KEY, source.name);
  const token = config.events.env().PI_WEB_TOKEN?.trim() ? config.token : await sharedToken(store);
  return { ...config, token, host: { ...config.host, source: { ...source, name } } };
}
