import { Events } from "../events/events.ts";
import type { AddOn } from "../host/add-on.ts";
import { Links } from "../host/attachments/links.ts";
import type { HostContext } from "../host/context.ts";
import { Residents } from "../host/residents.ts";
import { Sessions } from "../host/sessions.ts";
import { Watchers } from "../host/watchers.ts";
import { Access } from "../http/access.ts";
import type { Parts } from "../http/endpoint.ts";
import { Tokens } from "../http/tokens.ts";
import { Services } from "../services/services.ts";
import type { Config } from "./config.ts";

/** All that stands on the store. A host that loses its lease closes these, and opens them again under the next. */
export interface OpenParts extends Parts {
  token: string;
  /** Its number, where there are several hosts. */
  lease?: number;
  /** Settles with the reason if the store is taken away. */
  lost: Promise<string>;
  /** Ends its work in an orderly way, giving running turns `ms`. */
  drain(ms: number): Promise<void>;
  close(): Promise<void>;
}

export type Ground = Pick<HostContext, "dataDir" | "spares" | "metrics" | "report"> & { url: string; webDir: string };

/** Wires the parts together. Nothing runs by itself until the caller starts it. */
export async function wireParts(
  config: Config,
  { url, webDir, ...ground }: Ground,
  { store, peers }: Pick<HostContext, "store" | "peers">,
) {
  const settings = config.host;
  const addOns: AddOn[] = [];
  const context: HostContext = {
    ...ground,
    settings,
    store,
    peers,
    addOns,
    links: await Links.open(store.meta, settings.attachments),
    watchers: new Watchers(settings, ground.report, addOns),
    residents: new Residents(settings),
    isDraining: false,
  };
  const sessions = new Sessions(context, config.clones);
  const events = await Events.open(sessions, config.events);
  const services = new Services(events);
  addOns.push(events, services);
  events.url = url;
  const access = new Access(config.access, new Tokens(config.token, store.tokens, peers));
  await access.tokens.load();
  const close = async () => {
    await Promise.allSettled([events, services, sessions].map((part) => part[Symbol.asyncDispose]()));
  };
  return { sessions, events, services, access, settings: { ...config.http, webDir }, token: config.token, close };
}
