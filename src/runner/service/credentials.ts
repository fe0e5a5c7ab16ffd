import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { EVENTS_SEAM_KEY, type publishEvent } from "../../kit/events.ts";
import { PiWebError } from "../../protocol/errors.ts";
import { toExactJson } from "../../protocol/json.ts";

/**
 * Services look for their host in the environment and in two files of `~/.pizzapi`. Those files may belong to another
 * program, or to another host, so only this process's reading of them is changed. The kit's `publishEvent` needs none of that.
 */
export function presentCredentials({ runnerId, url, key }: { runnerId: string; url: string; key: string }): void {
  Object.assign(process.env, {
    PIZZAPI_RELAY_URL: url,
    PIZZAPI_API_KEY: key,
    PIZZAPI_RUNNER_API_KEY: key,
    PIZZAPI_RUNNER_ID: runnerId,
  });
  const { readFileSync, readFile: readWithCallback, writeFileSync, existsSync, promises } = fs;
  const { readFile, writeFile } = promises;
  const configFile = join(homedir(), ".pizzapi", "config.json");
  const usersConfig = () => {
    try {
      return JSON.parse(new TextDecoder().decode(readFileSync(configFile)));
    } catch {
      return {}; // The host reports a broken one.
    }
  };
  const standIns: Record<string, (() => object) | undefined> = {
    [join(homedir(), ".pizzapi", "runner.json")]: () => ({ runnerId }),
    [configFile]: () => ({ ...usersConfig(), relayUrl: url }),
  };
  const standInFor = (path: unknown) => (typeof path === "string" ? standIns[resolve(path)] : undefined);
  const read = (path: unknown, options?: BufferEncoding | { encoding?: BufferEncoding }) => {
    const value = standInFor(path)?.();
    const encoding = typeof options === "string" ? options : options?.encoding;
    const bytes = value && Buffer.from(JSON.stringify(value));
    return encoding ? bytes?.toString(encoding) : bytes;
  };

  /** A service that changes the config it has read must not leave this host's address in it. */
  const toWrite = (path: unknown, data: string) => {
    const isOurs =
      typeof path === "string" && path.startsWith(configFile) && String(data).includes(JSON.stringify(url));
    return isOurs ? JSON.stringify({ ...JSON.parse(String(data)), relayUrl: usersConfig().relayUrl }, null, 2) : data;
  };

  Object.assign(fs, {
    writeFileSync: (path: string, data: string, options: BufferEncoding) =>
      writeFileSync(path, toWrite(path, data), options),
    readFile(path: string, ...rest: unknown[]) {
      const standIn = read(path, rest.length > 1 ? (rest[0] as BufferEncoding) : undefined);
      if (standIn) process.nextTick(rest.at(-1) as () => void, null, standIn);
      else Reflect.apply(readWithCallback, fs, [path, ...rest]);
    },
    existsSync: (path: string) => standInFor(path) !== undefined || existsSync(path),
    readFileSync: (path: string, options: BufferEncoding) => read(path, options) ?? readFileSync(path, options),
  });
  Object.assign(promises, {
    writeFile: async (path: string, data: string, options: BufferEncoding) =>
      writeFile(path, toWrite(path, data), options),
    readFile: async (path: string, options: BufferEncoding) => read(path, options) ?? readFile(path, options),
  });
  syncBuiltinESMExports();

  const publish: typeof publishEvent = async ({ sessionId, deliverAs, ...event }) => {
    const body = toExactJson({
      ...event,
      target: sessionId === undefined ? undefined : { sessionId, deliverAs, wake: true },
    });
    const response = await fetch(`${url}/api/events`, { method: "POST", headers: { "x-api-key": key }, body });
    const { error, eventId, created, deliveries, spawnedSessions } = Object(await response.json());
    if (error) throw PiWebError.from(error);
    return { eventId, created, deliveries, spawnedSessions };
  };
  Object.assign(globalThis, { [EVENTS_SEAM_KEY]: publish });
}
