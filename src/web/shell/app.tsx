import { lazy, Suspense } from "react";
import type { HostInfo } from "../../protocol/http.ts";
import { get, useSignedOut } from "../api.ts";
import { currentPath, navigate, useRoute } from "../router.ts";
import { ServicesWatcher } from "../services/store.ts";
import { Boundary } from "../ui/boundary.tsx";
import { Button } from "../ui/buttons.tsx";
import { Toasts } from "../ui/toasts.tsx";
import { useLoad } from "../ui/use-load.ts";
import { AttentionWatcher } from "./attention.ts";
import { HostContext } from "./layout.ts";
import { SessionPage } from "./session-page.tsx";
import { Sidebar } from "./sidebar.tsx";
import { SignIn } from "./sign-in.tsx";

const EventsPage = lazy(() => import("../events/page.tsx"));
const ServicesPage = lazy(() => import("../services/page.tsx"));
const NeedsYouPage = lazy(() => import("../events/needs-you.tsx"));

export function App() {
  const isSignedOut = useSignedOut();
  const { sessionId, isPanel, page, tab } = useRoute();
  // Asked again at the root, since the default session may have been erased and made anew.
  const { data: host, error } = useLoad(!sessionId && !page, async () => {
    const info = await get<HostInfo>("/api/host");
    if (currentPath() === "/") navigate(`/s/${info.defaultSessionId}`, { replace: true });
    return info;
  });

  if (isSignedOut) return <SignIn />;
  if (error && !sessionId && !page) {
    return (
      <main className="page stack">
        <h1>pi-web is not answering</h1>
        <p>{error}</p>
        <div>
          <Button onClick={() => location.reload()}>Try again</Button>
        </div>
      </main>
    );
  }
  return (
    <HostContext value={host}>
      <div className="app">
        <Boundary>
          {!isPanel && <Sidebar currentId={sessionId} page={page} />}
          {sessionId && <SessionPage key={sessionId} id={sessionId} isPanel={isPanel} />}
        </Boundary>
        <Boundary key={page}>
          <Suspense>
            {page === "events" && <EventsPage tab={tab} />}
            {page === "needs-you" && <NeedsYouPage />}
            {page === "services" && <ServicesPage />}
          </Suspense>
        </Boundary>
      </div>
      <Toasts />
      <AttentionWatcher />
      <ServicesWatcher isShown={page === "services"} />
    </HostContext>
  );
}
