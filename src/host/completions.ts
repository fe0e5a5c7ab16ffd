import { basename } from "node:path";
import { fdir } from "fdir";
import type { CompletionItem } from "../protocol/http.ts";
import type { Session } from "./session.ts";

const MAX_ITEMS = 30;
const MAX_FILES = 50_000;
/** One listing serves a burst of typing. */
const LISTING_LASTS_MS = 3000;

const listings = new WeakMap<Session, Promise<string[]>>();

/** After `/`: the agent's suggestions, or once a command has been named, its arguments. */
export async function completeSlash(session: Session, typed: string): Promise<CompletionItem[]> {
  const [, name = "", prefix] = /^\/?(\S*)(?:\s+([\s\S]*))?$/.exec(typed) ?? [];
  if (prefix !== undefined) {
    const items = await session.call("complete_arguments", { name, prefix }, 5000);
    return items
      .slice(0, MAX_ITEMS)
      .map(({ value, label, description }) => item("argument", value, label, description, `/${name} ${value}`));
  }
  const declared = await session.lifecycle.use(() => session.agent.slashCompletions);
  return declared
    .filter((one) => one.name.toLowerCase().startsWith(name.toLowerCase()))
    .slice(0, MAX_ITEMS)
    .map((one) => item("agent-slash", one.name, `/${one.name}`, one.description, one.insertText ?? `/${one.name} `));
}

/** After `@`: attachments, catalog entries and files. Each kind gets its share before any fills the rest. */
export async function completeMention(session: Session, typed: string): Promise<CompletionItem[]> {
  const { attachments, catalog } = session.bridges;
  const entries = await catalog.list(typed);
  const kinds = [
    matching(attachments.list().toReversed(), ({ name }) => name, typed).map(({ id, name, mimeType }) => ({
      ...item("attachment", id, name, mimeType),
      previewUrl: mimeType.startsWith("image/") ? session.host.links.url(id) : undefined,
    })),
    entries.slice(0, MAX_ITEMS).map(({ id, name, description }) => item("catalog", id, name, description)),
    matching(await filesOf(session), (path) => path, typed).map((path) =>
      item("file", path, path, undefined, `@file:${/\s/.test(path) ? `"${path}"` : path}`),
    ),
  ];
  const ranked = kinds.flatMap((items) => items.map((one, rank) => ({ one, rank })));
  const chosen = new Set(ranked.toSorted((a, b) => a.rank - b.rank).slice(0, MAX_ITEMS));
  return ranked.filter((entry) => chosen.has(entry)).map(({ one }) => one);
}

function item(kind: string, id: string, label: string, detail?: string, insertText = `@${kind}:${id}`): CompletionItem {
  return { providerId: kind, kind, id, label, detail, insertText };
}

/** Those whose name starts with the text come before those that only contain it. */
function matching<T>(all: readonly T[], nameOf: (one: T) => string, typed: string): T[] {
  const text = typed.normalize().toLowerCase();
  const lower = (one: T) => nameOf(one).normalize().toLowerCase();
  const found = all.filter((one) => lower(one).includes(text));
  const { true: first = [], false: rest = [] } = Object.groupBy(
    found,
    (one) => `${basename(lower(one)).startsWith(text)}`,
  );
  return [...first, ...rest].slice(0, MAX_ITEMS);
}

/** The working folder's files, nearest first, without hidden ones and dependencies. */
function filesOf(session: Session): Promise<string[]> {
  let listing = listings.get(session);
  if (!listing) {
    listing = new fdir({ relativePaths: true, maxFiles: MAX_FILES, pathSeparator: "/" })
      .exclude((name) => name.startsWith(".") || name === "node_modules")
      .filter((path) => !basename(path).startsWith("."))
      .crawl(session.agent.cwd)
      .withPromise()
      .then((paths) => paths.sort((a, b) => a.length - b.length || (a < b ? -1 : 1)))
      .finally(() => setTimeout(() => listings.delete(session), LISTING_LASTS_MS).unref());
    listings.set(session, listing);
  }
  return listing;
}
