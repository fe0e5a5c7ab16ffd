import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { commandEnv } from "./locate.ts";

export interface LoginFlags {
  agentDir?: string;
  apiKey?: boolean;
  browser: boolean;
}

/** Hands the terminal to the sign-in of the pi that runners use, and returns its exit code. */
export async function login(provider: string | undefined, flags: LoginFlags): Promise<number> {
  const env = commandEnv();
  const agentDir = flags.agentDir ?? env.PI_WEB_AGENT_DIR ?? env.PI_CODING_AGENT_DIR;
  const piCommand = fileURLToPath(new URL("bundle/cli.js", import.meta.resolve("@earendil-works/pi-coding-agent")));
  const options = [...(flags.apiKey ? ["--api-key"] : []), ...(flags.browser ? [] : ["--no-browser"])];
  const { exitCode } = await execa(
    process.execPath,
    [piCommand, "auth", "login", provider ?? (await askProvider()), ...options],
    {
      stdio: "inherit",
      reject: false,
      env: agentDir ? { PI_CODING_AGENT_DIR: resolve(agentDir) } : {},
    },
  );
  return exitCode ?? 1;
}

async function askProvider(): Promise<string> {
  if (!process.stdin.isTTY)
    throw new Error("Signing in needs a terminal. Without one, put an API key in the environment.");
  const { createInterface } = await import("node:readline/promises");
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question("Provider (anthropic, openai, google, github-copilot, openrouter, …): ");
  terminal.close();
  return answer.trim();
}
