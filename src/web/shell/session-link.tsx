import { createContext, useContext } from "react";
import type { SessionSummary } from "../../protocol/http.ts";
import { linkTo } from "../router.ts";

/** Sessions whose names a page has at hand, so that a list of links costs no request for each. */
export const KnownSessions = createContext<SessionSummary[]>([]);

export function SessionLink({ id, name }: { id: string; name?: string }) {
  const known = useContext(KnownSessions).find(({ sessionId }) => sessionId === id);
  if (id === "default") return <a {...linkTo("/")}>the default session</a>;
  return (
    <a {...linkTo(`/s/${encodeURIComponent(id)}`)}>
      {known?.name ?? name ?? known?.preview ?? `session ${id.slice(0, 8)}`}
    </a>
  );
}
