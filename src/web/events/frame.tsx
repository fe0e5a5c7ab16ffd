import { type ReactNode, useEffect } from "react";
import { ShowSidebar } from "../shell/show-sidebar.tsx";

export function Frame({ title, children }: { title: string; children: ReactNode }) {
  useEffect(() => {
    document.title = `${title} · pi-web`;
  }, [title]);
  return (
    <div className="centre">
      <header className="bar">
        <ShowSidebar />
        <h1>{title}</h1>
      </header>
      <main className="sheet">
        <div className="column stack">{children}</div>
      </main>
    </div>
  );
}

/** A list, with why it could not be read or what it means that it is empty. */
export function Listing({ error, empty, children }: { error?: string; empty: string; children?: ReactNode[] }) {
  return (
    <>
      {error && (
        <p className="error-text" role="alert">
          {error}
        </p>
      )}
      {children?.length === 0 && !error && <p className="muted nothing">{empty}</p>}
      {!!children?.length && <ul className="listing">{children}</ul>}
    </>
  );
}
