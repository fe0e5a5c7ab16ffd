import { get } from "node:http";
import { json } from "node:stream/consumers";
import PQueue from "p-queue";
import type { ResolvedSigil, SigilDef } from "../protocol/services.ts";
import { type Sigil, withPlainSigils } from "../protocol/sigils.ts";
import type { Services } from "./services.ts";

const RESOLVE_WITHIN_MS = 5000;
const MAX_BYTES = 256 * 1024;
const MAX_CHARS = 2000;
/** These are for the chip itself. */
const NOT_SENT = ["label", "link", "href"];

/** The app draws these from their own text. A service that declares one of the types takes it over. */
const BUILT_IN_SIGILS: SigilDef[] = Object.entries({
  file: "A path",
  diff: "A changed file",
  cmd: "A command; give the whole in label",
  status: "A state such as ok, warning or failed",
  error: "An error's code",
  test: "A test, with status=passed or failed",
  tag: "A keyword",
  link: "An http address",
  cost: "US dollars",
  duration: "Seconds",
  time: "An ISO time, shown in the reader's zone",
  countdown: "An ISO time to count down to",
  session: "A session's id, as a link to it",
  model: "A model",
  agent: "An agent's name",
  skill: "A skill's name",
  service: "A service's id",
  trigger: "An event type",
  runner: "A host's runnerId",
  tunnel: "A port",
  action:
    'Buttons that send the user\'s reply: action:confirm, action:choose with options="a,b", or action:input with placeholder; each with a question',
}).map(([type, description]) => ({ type, label: type, description }));

/** The sigils that a host knows, and what they stand for. */
export class Sigils {
  constructor(private readonly services: Services) {}

  get all(): SigilDef[] {
    const declared = this.services.all.flatMap(({ declaration }) => declaration?.sigils ?? []);
    const taken = declared.flatMap(({ type, aliases = [] }) => [type, ...aliases]);
    return [...declared, ...BUILT_IN_SIGILS.filter(({ type }) => !taken.includes(type))];
  }

  async resolve({ type, ...sigil }: Omit<Sigil, "raw">): Promise<ResolvedSigil | undefined> {
    const sigils = this.all;
    const { serviceId = "", resolve } =
      sigils.find((one) => one.type === type) ?? sigils.find(({ aliases }) => aliases?.includes(type)) ?? {};
    if (resolve) this.services.host.peers.assertLeader();
    const port = this.services.find(serviceId)?.port;
    return port && resolve ? resolveSigil(port, resolve, sigil) : undefined;
  }

  /** Asks for each once, and a few at a time. */
  inPlainText(markdown: string, resolve: (sigil: Sigil) => Promise<ResolvedSigil | undefined>): Promise<string> {
    const asked = new Map<string, Promise<ResolvedSigil | undefined>>();
    const queue = new PQueue({ concurrency: 8 });
    return withPlainSigils(markdown, async (sigil) => {
      if (!asked.has(sigil.raw))
        asked.set(
          sigil.raw,
          queue.add(() => resolve(sigil)),
        );
      return (await asked.get(sigil.raw))?.text;
    });
  }
}

/** Asks the service on `port` what a sigil stands for. Nothing, if it does not say. */
async function resolveSigil(
  port: number,
  template: string,
  { id, params }: Pick<Sigil, "id" | "params">,
): Promise<ResolvedSigil | undefined> {
  // However it is written, such an id would lead to another path of the service's.
  if (/^\.+$/.test(id)) return undefined;
  const url = new URL(`http://127.0.0.1:${port}${template.replaceAll("{id}", encodeURIComponent(id.toWellFormed()))}`);
  for (const [name, value] of Object.entries(params))
    if (!NOT_SENT.includes(name) && !url.searchParams.has(name)) url.searchParams.set(name, value);
  const answer = await new Promise<unknown>((resolve, reject) => {
    get(url, { signal: AbortSignal.timeout(RESOLVE_WITHIN_MS), agent: false }, (response) => {
      const parsed = response.statusCode === 200 ? json(response) : void response.resume();
      response.socket.on("data", () => response.socket?.bytesRead > MAX_BYTES && response.destroy());
      resolve(parsed);
    }).on("error", reject);
  }).catch(() => undefined);

  const field = (...names: string[]) => {
    const value = names
      .map((name) => Object(answer)[name])
      .find((one) => (typeof one === "string" && one) || typeof one === "number");
    return value === undefined ? undefined : String(value).slice(0, MAX_CHARS);
  };
  const link = (text: string | undefined, allowed: RegExp) => (text && allowed.test(text) ? text : undefined);
  const title = field("title", "text");
  if (!title) return undefined;
  return {
    title,
    text: field("text") ?? title,
    url: link(field("url", "href"), /^(https?:\/\/|pizzapi:\/\/panel\/)/i),
    description: field("description", "subtitle"),
    status: field("status"),
    author: field("author"),
    image: link(field("image"), /^(https?:\/\/|data:image\/)/i),
  };
}
