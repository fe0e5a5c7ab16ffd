import { dirname } from "node:path";
import type { HostEvent } from "../host/context.ts";
import type { Session } from "../host/session.ts";
import { messageOf, toPiWebError } from "../protocol/errors.ts";
import { findLocal, ownDir } from "../services/discovery.ts";
import type { ConnectOptions } from "./connect.ts";
import { openScratchHost } from "./own-host.ts";
import type { OpenParts } from "./parts.ts";
import { describeModel, field, paint, plain } from "./terminal.ts";

interface Problem {
  level: "warn" | "error";
  message: string;
  excerpt?: string;
}

/** Starts a session on data of its own, so that it disturbs no host. Returns the exit code. */
export async function check(
  source: string | undefined,
  options: ConnectOptions & { flags: { json?: boolean } },
): Promise<number> {
  const problems: Problem[] = [];
  const report = (event: HostEvent) => {
    if (event.type === "warning") problems.push({ level: "warn", message: event.message });
    if (event.type === "log" && (event.level === "warn" || event.level === "error"))
      problems.push({ level: event.level, message: event.msg });
  };
  const host = (await openScratchHost(source, { ...options, report })).host.parts;
  const services = readServices(host, problems);
  const agent = await host.sessions
    .create({})
    .then((session) => describe(session, host))
    .catch((thrown) => {
      const { message, details } = toPiWebError(thrown);
      const hint = details.busyPort ? " If a host is serving this agent, that is what holds the port." : "";
      problems.push({ level: "error", message: message + hint, excerpt: details.excerpt });
    });
  const ok = problems.every(({ level }) => level !== "error");

  if (options.flags.json) console.log(JSON.stringify({ ok, ...agent, services, problems }));
  else {
    const list = (label: string, items: string[], between = ", ") =>
      items.length > 0 && field(label, plain(items.join(between)), 14);
    if (agent) {
      const lines = `\n${" ".repeat(17)}`;
      field("Model", describeModel(agent.model), 14);
      list("Tools", agent.tools.length > 0 ? agent.tools : ["none"]);
      list(
        "Routes",
        agent.routes.map(({ methods, name }) => `${methods.join("|")} /agent-routes/${name}`),
        lines,
      );
      list(
        "Commands",
        agent.commands.map((name) => `/${name}`),
      );
      list(
        "Subscriptions",
        agent.subscriptions.map(
          ({ name, on, cron = "", spawn }) =>
            `${name}: ${on} ${cron}`.trim() + (spawn ? ", in a session of its own" : ""),
        ),
        lines,
      );
      list("Providers", agent.providers);
    }
    list("Services", services);
    for (const { level, message, excerpt } of problems)
      console.log(
        [
          paint(level === "error" ? "red" : "yellow", `${level === "error" ? "Error" : "Warning"}: ${message}`),
          ...(excerpt ? [plain(excerpt)] : []),
        ].join("\n"),
      );
    if (problems.length === 0) console.log(paint("green", "No problems."));
  }
  return ok ? 0 : 1;
}

async function describe(session: Session, { events }: OpenParts) {
  // Each is refused while a `session_start` dialog is open.
  for (const { request } of session.bridges.dialogs.open)
    await session.bridges.dialogs.answer({ id: request.id, cancelled: true });
  await session.lifecycle.until(() => !session.isEngaged);
  await events.declared.settle();
  return {
    model: session.bridges.turn.usage?.model,
    tools: (await session.call("describe_agent", {})).tools.filter(({ active }) => active).map(({ name }) => name),
    routes: session.agent.routes,
    commands: (await session.call("get_commands", {})).commands.map(({ name }) => String(name)),
    subscriptions: events.declared.check(session.agent.subscriptions),
    providers: (await session.call("list_providers", {})).map(({ id }) => id),
  };
}

/** The agent's own are read, and not run. */
function readServices({ sessions: { host } }: OpenParts, problems: Problem[]): string[] {
  const errors: string[] = [];
  const own = ownDir(host);
  const ids = findLocal(host, errors)
    .filter(({ file }) => own && `${dirname(file)}/`.startsWith(`${own}/`))
    .flatMap((found) => {
      try {
        const { id, warnings } = found.read();
        problems.push(...warnings.map((message) => ({ level: "warn" as const, message })));
        return id;
      } catch (error) {
        errors.push(messageOf(error));
        return [];
      }
    });
  problems.push(...errors.map((message) => ({ level: "error" as const, message })));
  return ids;
}
