import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { totalmem } from "node:os";
import { delimiter, join, resolve } from "node:path";
import type { EventSettings } from "../events/settings.ts";
import type { HostSettings } from "../host/settings.ts";
import { Clones } from "../host/source/clones.ts";
import { withoutSecrets } from "../host/source/env-files.ts";
import { existingPath } from "../host/source/source.ts";
import type { AccessOptions } from "../http/access.ts";
import type { HttpSettings } from "../http/endpoint.ts";
import type { LogLevel } from "../protocol/agent.ts";
import { LOG_LEVELS } from "../protocol/constants.ts";
import { messageOf } from "../protocol/errors.ts";
import { parsePort, type ServeFlags } from "./flags.ts";
import { commandEnv, databaseIn, type Env, locate } from "./locate.ts";
import { homeDir } from "./token.ts";

/** Half the memory goes to runners, at about twice what an idle one holds. */
const MEMORY_PER_RUNNER = 256 * 1024 * 1024;

export interface Config {
  host: HostSettings;
  events: EventSettings;
  http: Omit<HttpSettings, "webDir">;
  access: AccessOptions;
  /** How long running turns have to end after SIGTERM. */
  drainMs: number;
  /** Where there are several hosts. `graceMs` is how long a balancer may take to see that one is leaving. */
  cluster?: { database: string; advertise?: string; graceMs: number };
  /** Where sessions' own working folders are, if not in the data folder. */
  workspaces?: string;
  listen: { address: string; port?: number };
  token: string;
  clones: Clones;
}

/** Settles every setting: a flag wins over a variable, and that over the default. */
export async function configure(
  argument: string | undefined,
  flags: ServeFlags,
  warn: (message: string) => void,
): Promise<Config> {
  const launchDir = process.cwd();
  const { cwd, source, env, token, dataDir } = locate(argument, flags);
  const runnerEnv = withoutSecrets(process.env as Record<string, string>);

  mkdirSync(homeDir(), { recursive: true, mode: 0o700 });
  const clonesDir = join(realpathSync(homeDir()), "agents", "git");
  const clones = new Clones({ dir: clonesDir, env: runnerEnv, warn });
  const path = source.type === "git" ? await clones.update(source) : source.path;
  const watch =
    !!flags.watch || isOn(env.PI_WEB_WATCH) || (isOn(env.PI_RUNNER_HOT_RELOAD) && env.NODE_ENV !== "production");
  if (watch && source.type === "git") warn("A git source is not watched. It is fetched again for each new session.");
  const agentDir = flags.agentDir ?? env.PI_WEB_AGENT_DIR;
  const model = env.PI_WEB_DEFAULT_MODEL;
  const roots = list(env.PI_WEB_TRUSTED_ROOTS, delimiter).filter((root) => existsSync(root));
  const memory = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const count = (name: string, otherwise: number, max = 2 ** 31 - 1) => {
    const text = env[name]?.trim();
    if (!text) return otherwise;
    if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) <= max) return Number(text);
    warn(`${name}=${text} is not a whole number from 1 to ${max}, so the default of ${otherwise} applies.`);
    return otherwise;
  };

  const orZero = (name: string, otherwise: number) => (env[name]?.trim() === "0" ? 0 : count(name, otherwise));
  const database = flags.database ?? databaseIn(env);
  const address = flags.host || env.HOST || "127.0.0.1";
  const basePath = flags.basePath ?? "";

  return {
    access: {
      bind: address,
      basePath,
      allowHosts: flags.allowHost ?? [],
      allowOrigins: flags.allowOrigin ?? [],
      requireToken: !!flags.requireToken || !!database,
    },
    cluster: database
      ? { database, advertise: flags.advertise, graceMs: orZero("PI_WEB_BALANCER_GRACE_MS", 5000) }
      : undefined,
    workspaces: variable(env, "PI_WEB_WORKSPACES", resolve),
    drainMs: orZero("PI_WEB_DRAIN_MS", 30_000),
    host: {
      source,
      sourcePath: path,
      sourceTrusted: source.type === "local" || !!flags.trust,
      launchDir,
      cwd,
      agentDir: agentDir ? resolve(agentDir) : undefined,
      dataDir,
      clonesDir,
      trustedRoots: [
        ...roots.map((root) => realpathSync(root)),
        ...(isOff(env.PI_WEB_TRUST_DEFAULT_CWD) ? [] : [cwd ?? launchDir]),
      ],
      env: runnerEnv,
      defaultModel: model && env.PI_WEB_DEFAULT_PROVIDER ? `${env.PI_WEB_DEFAULT_PROVIDER}/${model}` : model,
      stub: flags.stub || isOn(env.PI_WEB_STUB_AGENT) ? "always" : flags.stubIfNoModel ? "if-no-model" : "never",
      flags: flags.flag ?? {},
      attachments: {
        secret: env.PI_WEB_ATTACHMENT_SECRET || undefined,
        linkLifetimeMs: count("PI_WEB_ATTACHMENT_URL_TTL_MS", 7 * 86_400_000, 1e13),
        catalogTimeoutMs: count("PI_WEB_ATTACHMENT_CATALOG_TIMEOUT_MS", 20_000),
      },
      watch,
      watchDirs: watch
        ? list(env.PI_RUNNER_HOT_RELOAD_PATHS).map((dir) => existingPath(resolve(dir), "watched path"))
        : [],
      maxIdle: flags.maxIdle,
      maxRunners: flags.maxRunners ?? Math.max(2, Math.floor(memory / MEMORY_PER_RUNNER)),
      readyTimeoutMs: count("PI_WEB_READY_TIMEOUT_MS", 30_000),
      routeTimeoutMs: count("PI_WEB_AGENT_ROUTE_TIMEOUT_MS", 20_000),
      log: {
        enabled: !isOff(env.PI_WEB_LOG_ENABLED),
        level: variable(env, "PI_WEB_LOG_LEVEL", parseLogLevel) ?? "info",
        namespaces: list(env.PI_WEB_LOG_NAMESPACES),
      },
    },
    http: {
      basePath,
      agentRoutes: {
        disabled: isOn(env.PI_WEB_AGENT_ROUTES_DISABLED),
        bodyLimit: count("PI_WEB_AGENT_ROUTE_BODY_LIMIT", 1024 * 1024),
      },
      uploadLimit: count("PI_WEB_ATTACHMENT_MAX_BYTES", 25 * 1024 * 1024, 1e13),
      hiddenProviders: list(env.PI_WEB_HIDE_PROVIDERS),
    },
    events: {
      retryMs: variable(env, "PI_WEB_DELIVERY_RETRY_MS", parseWaits) ?? [1000, 5000, 30_000, 120_000, 600_000],
      dialogMs: count("PI_WEB_UNATTENDED_DIALOG_MS", 30 * 60_000),
      parentMs: count("PI_WEB_PARENT_ANSWER_MS", 30 * 60_000),
      routesFile: variable(env, "PIZZAPI_ROUTES_FILE", resolve),
      notify: variable(env, "PI_WEB_NOTIFY_URL", (url) => ({
        url: parseHttpUrl(url),
        secret: env.PI_WEB_NOTIFY_SECRET?.trim(),
      })),
      env: () => commandEnv(source),
    },
    listen: { address, port: flags.port ?? variable(env, "PORT", parsePort) },
    token,
    clones,
  };
}

function variable<T>(env: Env, name: string, parse: (text: string) => T): T | undefined {
  const text = env[name]?.trim();
  try {
    return text ? parse(text) : undefined;
  } catch (error) {
    throw new Error(`${name}=${text} is invalid. ${messageOf(error)}`);
  }
}

function parseLogLevel(text: string): LogLevel {
  const level = LOG_LEVELS.find((one) => one === text.toLowerCase());
  if (!level) throw new Error(`Expected one of ${LOG_LEVELS.join(", ")}.`);
  return level;
}

function parseWaits(text: string): number[] {
  if (isOff(text)) return [];
  if (!list(text).every((wait) => /^\d{1,9}$/.test(wait)))
    throw new Error("Expected milliseconds with commas between, or off.");
  return list(text).map(Number);
}

function parseHttpUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username)
    throw new Error("Expected an http or https URL, with no user name.");
  return text;
}

function isOn(value = ""): boolean {
  return /^(1|true|yes|on)$/i.test(value.trim());
}

function isOff(value = ""): boolean {
  return /^(0|false|no|off)$/i.test(value.trim());
}

function list(value = "", separator = ","): string[] {
  return value
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
}
