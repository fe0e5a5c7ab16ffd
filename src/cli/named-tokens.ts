import { existsSync } from "node:fs";
import { mayHaveEntry } from "../host/source/entry.ts";
import { type ConnectOptions, connect } from "./connect.ts";
import type { HostFlags } from "./flags.ts";
import { locate } from "./locate.ts";

export async function listTokens(source: string | undefined, options: ConnectOptions): Promise<void> {
  agentMeant(source, options.flags);
  const { client } = await connect(source, options);
  const { tokens } = await client.call<{ tokens: { name: string; createdAt: string }[] }>("GET", "/api/tokens");
  console.log(
    tokens.map(({ name, createdAt }) => `${createdAt.slice(0, 10)}  ${name}`).join("\n") ||
      "There are no named tokens.",
  );
}

export async function createToken(name: string, source: string | undefined, options: ConnectOptions): Promise<void> {
  const agent = agentMeant(source, options.flags);
  const { client } = await connect(source, options);
  const { token } = await client.call<{ token: string }>("POST", "/api/tokens", { name });
  console.error(`A token for ${name}, to call ${agent}:`);
  console.log(token);
}

export async function revokeToken(name: string, source: string | undefined, options: ConnectOptions): Promise<void> {
  agentMeant(source, options.flags);
  const { client } = await connect(source, options);
  await client.call("DELETE", `/api/tokens/${encodeURIComponent(name)}`);
  console.log(`Revoked ${name}`);
}

/** The agent's name. Any folder can be served, so one that shows no sign of an agent must be asked for by name. */
function agentMeant(argument: string | undefined, flags: HostFlags): string {
  const { source, env, dataDir } = locate(argument, flags);
  const isNamed = argument !== undefined || !!env.PI_WEB_DEFAULT_SOURCE || source.type === "git";
  if (isNamed || existsSync(dataDir) || mayHaveEntry({ source: source.name, path: source.path })) return source.name;
  throw new Error(
    `${source.name} has no agent and no data. Run this in the agent's folder, or name it last: ./my-agent`,
  );
}
