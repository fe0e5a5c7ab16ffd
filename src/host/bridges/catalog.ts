import type { CatalogEntry, StoredAttachment } from "../../protocol/attachments.ts";
import { PiWebError } from "../../protocol/errors.ts";
import type { Session } from "../session.ts";
import type { Bridge } from "./bridge.ts";

/** Someone is typing. */
const LIST_WITHIN_MS = 700;

/** The files that the agent offers, which become attachments when they are used. */
export class CatalogBridge implements Bridge {
  readonly frames = {};

  constructor(private readonly session: Session) {}

  exists(): Promise<boolean> {
    return this.session.lifecycle.use(() => this.session.agent.hasCatalog);
  }

  /** A catalog that is slow or broken offers nothing, and holds up no other suggestion. */
  async list(query: string): Promise<CatalogEntry[]> {
    return (await this.exists()) ? this.session.call("catalog_list", { query }, LIST_WITHIN_MS).catch(() => []) : [];
  }

  async materialize(entryId: string): Promise<StoredAttachment> {
    const { lifecycle, host, bridges } = this.session;
    const ms = host.settings.attachments.catalogTimeoutMs;
    const error = () => new PiWebError("CATALOG_TIMEOUT", `The catalog did not supply "${entryId}" within ${ms} ms.`);
    return bridges.attachments.get(
      await lifecycle.use((runner) => runner.call("catalog_materialize", { entryId }, { ms, error })),
    );
  }
}
