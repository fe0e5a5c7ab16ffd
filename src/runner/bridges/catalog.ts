import type { CatalogEntry } from "../../kit/index.ts";
import { messageOf, PiWebError } from "../../protocol/errors.ts";
import type { Bridge, BridgeContext } from "./bridge.ts";

/** Lists the agent's catalog, and turns an entry into an attachment once for each of its versions. */
export function catalogBridge(context: BridgeContext): Bridge {
  /** A catalog may show an entry only for the right query. */
  const listed = new Map<string, CatalogEntry>();
  const making = new Map<string, Promise<string>>();

  async function list(query: string): Promise<CatalogEntry[]> {
    const entries = (await context.agent.definition.attachmentCatalog?.list(query)) ?? [];
    return entries.flatMap(({ id, name, description, mimeType, sizeHint, version }) => {
      if (typeof id !== "string" || !/^[A-Za-z0-9][\w.-]*$/.test(id) || typeof name !== "string") {
        context.log.warn(
          `The catalog entry ${JSON.stringify(id)} is left out: it needs a name, and an id of letters, digits, _, . and -.`,
        );
        return [];
      }
      const entry = { id, name, description, mimeType, sizeHint, version };
      listed.set(id, entry);
      return [entry];
    });
  }

  async function materialize(id: string): Promise<string> {
    const { agent, attachments, host } = context;
    const find = async (query: string) => (await list(query)).find((entry) => entry.id === id);
    const entry = (await find("")) ?? (await find(listed.get(id)?.name ?? id));
    const catalog = agent.definition.attachmentCatalog;
    if (!entry || !catalog || !attachments)
      throw new PiWebError("ENTRY_NOT_FOUND", `The agent's catalog has no entry "${id}".`);
    const catalogKey = `${id}@${entry.version ?? ""}`;
    const [made] = await host.ask("attachment_list", { catalogKey });
    return made?.id ?? (await attachments.add(await catalog.resolve(id), { catalogKey })).attachment.id;
  }

  const failed = (error: unknown): never => {
    if (error instanceof PiWebError) throw error;
    context.log.error(`The attachment catalog failed: ${messageOf(error)}`);
    throw new PiWebError("CATALOG_ERROR", messageOf(error));
  };

  return {
    commands: {
      catalog_list: ({ query }) => list(query).catch(failed),
      catalog_materialize({ entryId }) {
        const made =
          making.get(entryId) ??
          materialize(entryId)
            .catch(failed)
            .finally(() => making.delete(entryId));
        making.set(entryId, made);
        return made;
      },
    },
  };
}
