import type { HostInfo } from "../../protocol/http.ts";
import { get, useSignedOut } from "../api.ts";
import { navigate, useRoute } from "../router.ts";
import { Boundary } from "../ui/boundary.tsx";
import { Button } from "../ui/buttons.tsx";
import { Toasts } from "../ui/toasts.tsx";
import { useLoad } from "../ui/use-load.ts";
import { HostContext } from "./layout.ts";
import { SessionPage } from "./session-page.tsx";
import { Sidebar } from "./sidebar.tsx";
import { SignIn } from "./sign-in.tsx";

export function App() {
  const isSignedOut = useSignedOut();
  const { sessionId, isPanel } = useRoute();
  // Asked again at the root, since the default session may have been erased and made anew.
  const { data: host, error } = useLoad(!sessionId, async () => {
    const info = await get<HostInfo>("/api/host");
    if (location.pathname === "/") navigate(`/s/${info.defaultSessionId}`, { replace: true });
    return info;
  });

  if (isSignedOut) return <SignIn />;
  if (error && !sessionId) {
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
          {!isPanel && <Sidebar currentId={sessionId} />}
          {sessionId && <SessionPage key={sessionId} id={sessionId} isPanel={isPanel} />}
        </Boundary>
      </div>
      <Toasts />
    </HostContext>
  );
}
