import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathOf } from "../host/attachments/files.ts";
import { copyStore } from "../store/copy.ts";
import { postgresDialect } from "../store/postgres.ts";
import { openStore } from "../store/store.ts";
import { SOURCE_KEY, sharedToken } from "./clustered.ts";
import type { ConnectOptions } from "./connect.ts";
import { locate } from "./locate.ts";
import { openOwnHost } from "./own-host.ts";

/** Copies an agent's data folder into PostgreSQL. Its host must be stopped, and the folder is left as it is. */
export async function copyTo(database: string, source: string | undefined, options: ConnectOptions): Promise<void> {
  const { dataDir } = locate(source, options.flags);
  if (!existsSync(join(dataDir, "pi-web.db"))) throw new Error(`There is no data in ${dataDir}.`);
  const { sessions } = (await openOwnHost(source, options)).host.parts;
  const { host } = sessions;
  // After a crash, the transcripts' files may be ahead of the store. Taking a session up mends that, and runs nothing.
  host.isDraining = true;
  const cutOff = [
    ...(await host.store.sessions.unfinished()),
    ...(await host.store.deliveries.unfinished()).map(({ session_id }) => session_id),
  ];
  for (const id of cutOff) if (await sessions.recordOf(id)) await sessions.get(id);
  await host.store.meta.set(SOURCE_KEY, host.settings.source.name);

  const target = await openStore(postgresDialect(database).dialect);
  const counts = await copyStore(host.store.db, target.db, (row) => pathOf(host.dataDir, row)).finally(target.close);
  console.log(
    `Copied ${counts.sessions} sessions, ${counts.attachments} attachments and ${counts.events} events. Serve them with --database.`,
  );
}

export async function printSharedToken(database: string): Promise<void> {
  const store = await openStore(postgresDialect(database).dialect);
  console.log(await sharedToken(store).finally(store.close));
}
