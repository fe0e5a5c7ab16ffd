import type { AgentRouteInfo } from "../../protocol/agent.ts";
import { useSession, useView } from "../session/session.ts";
import { Fold } from "../ui/fold.tsx";
import { useLoad } from "../ui/use-load.ts";
import { RouteForm } from "./route-form.tsx";

export function RoutesTab() {
  const session = useSession();
  const { data, error } = useLoad(
    useView((view) => view.starts),
    () => session.get<{ routes: AgentRouteInfo[] }>("/agent-routes"),
  );
  if (error) return <p className="error-text">{error}</p>;
  if (data?.routes.length === 0)
    return (
      <p className="muted">
        This agent has no routes. Add some with the <code>routes</code> field of its definition.
      </p>
    );
  return data?.routes.map((route) => {
    const summary = (
      <>
        <b>{route.name}</b>
        <span className="clipped muted">{route.description}</span>
        <span className="spacer" />
        {route.methods.map((method) => (
          <span key={method} className="badge">
            {method}
          </span>
        ))}
      </>
    );
    return (
      <Fold key={route.name} className="card" summary={summary}>
        <RouteForm route={route} />
      </Fold>
    );
  });
}
