import { setTimeout as sleep } from "node:timers/promises";
import { Peers } from "../host/peers.ts";
import { messageOf } from "../protocol/errors.ts";
import { sqliteDialect } from "../store/sqlite.ts";
import { openStore, type Store } from "../store/store.ts";
import type { Config } from "./config.ts";
import { type Ground, type OpenParts, wireParts } from "./parts.ts";

/** The parts of a host that has its data to itself, in SQLite. */
export async function openAlone(config: Config, ground: Ground): Promise<OpenParts> {
  let store: Store;
  try {
    store = await openStore(sqliteDialect(ground.dataDir.database()));
  } catch (error) {
    throw new Error(`Cannot use the data folder ${config.host.dataDir}: ${messageOf(error)}`);
  }
  const parts = await wireParts(config, ground, { store, peers: new Peers() });
  const { sessions } = parts;
  return {
    ...parts,
    lost: new Promise(() => {}),
    async drain(ms) {
      const deadline = performance.now() + ms;
      sessions.host.isDraining = true;
      if (ms === 0 || !sessions.isBusy()) return;
      ground.report({ type: "warning", message: `Waiting up to ${ms} ms for running turns to end.` });
      do await sleep(20);
      while (sessions.isBusy() && performance.now() < deadline);
    },
    close: () => parts.close().then(store.close),
  };
}
