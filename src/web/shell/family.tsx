import { CornerLeftUp } from "lucide-react";
import type { SessionSummary } from "../../protocol/http.ts";
import { get, sessionPath } from "../api.ts";
import { linkTo } from "../router.ts";
import { Button } from "../ui/buttons.tsx";
import { useLoad } from "../ui/use-load.ts";
import { statusOf, titleOf } from "./sidebar.tsx";
import { useSessions } from "./use-sessions.ts";

/** Links to the session that started this one, and to those that it started. */
export function Family({ id, parentId }: { id: string; parentId?: string }) {
  const { sessions: children = [], showMore } = useSessions({ parent: id });
  const { data: parent } = useLoad(parentId, async (signal) =>
    parentId ? get<SessionSummary>(sessionPath(parentId), {}, signal) : undefined,
  );
  if (!parent && children.length === 0) return null;
  return (
    <section className="family" aria-label="Linked sessions">
      {parent && (
        <>
          <span className="muted">Parent</span>
          <a className="relative" {...linkTo(`/s/${parent.sessionId}`)}>
            <CornerLeftUp size={14} />
            <span className="clipped">{titleOf(parent)}</span>
          </a>
        </>
      )}
      {children.length > 0 && <span className="muted">Children</span>}
      {children.map((child) => {
        const [status, tone] = statusOf(child);
        return (
          <a key={child.sessionId} className="relative" {...linkTo(`/s/${child.sessionId}`)}>
            <span className="clipped">{titleOf(child)}</span>
            <small data-tone={tone}>{status}</small>
          </a>
        );
      })}
      {showMore && (
        <Button kind="quiet" onClick={showMore}>
          More children
        </Button>
      )}
    </section>
  );
}
