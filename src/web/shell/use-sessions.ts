import { useState } from "react";
import type { SessionSummary } from "../../protocol/http.ts";
import { get } from "../api.ts";
import { useLoad } from "../ui/use-load.ts";
import { LOOK_EVERY_MS, useListVersion } from "./layout.ts";

const PAGE = 50;

/** The sessions that match, kept up to date. `showMore` is there while there are more. */
export function useSessions(filter: { q?: string; parent?: string }) {
  const [pages, setPages] = useState(1);
  const { data } = useLoad(
    JSON.stringify([useListVersion(), pages, filter]),
    async (signal) => {
      const sessions: SessionSummary[] = [];
      let cursor: string | undefined;
      for (let page = 0; page < pages && (page === 0 || cursor); page++) {
        const found = await get<{ sessions: SessionSummary[]; nextCursor?: string }>(
          "/api/sessions",
          { limit: PAGE, ...filter, cursor },
          signal,
        );
        sessions.push(...found.sessions);
        cursor = found.nextCursor;
      }
      return { sessions, hasMore: !!cursor };
    },
    LOOK_EVERY_MS,
  );
  return { sessions: data?.sessions, showMore: data?.hasMore ? () => setPages(pages + 1) : undefined };
}
