import { type ReactNode, useState } from "react";
import { put, send } from "../api.ts";
import { refreshList } from "../shell/layout.ts";
import { act } from "../shell/live.ts";
import { Button } from "../ui/buttons.tsx";
import { FormModal } from "../ui/modal.tsx";

interface ManageProps {
  noun: string;
  path: string;
  isEnabled: boolean;
  /** The change that turns it on if it is off, and off if it is on. */
  toggle: object;
  /** What follows from deleting it. */
  children: ReactNode;
}

/** The buttons that disable and delete a route or a webhook. */
export function Manage({ noun, path, isEnabled, toggle, children }: ManageProps) {
  const [isDeleting, setDeleting] = useState(false);
  return (
    <>
      <Button kind="quiet" onClick={() => act(put(path, toggle))}>
        {isEnabled ? "Disable" : "Enable"}
      </Button>
      <Button kind="quiet" onClick={() => setDeleting(true)}>
        Delete
      </Button>
      {isDeleting && (
        <FormModal
          title={`Delete this ${noun}?`}
          action="Delete"
          isDestructive
          onClose={() => setDeleting(false)}
          onSubmit={() => send(path, { method: "DELETE" }).then(refreshList)}
        >
          <p>{children}</p>
        </FormModal>
      )}
    </>
  );
}

export function Flags({ isEnabled, isDeclared }: { isEnabled: boolean; isDeclared?: boolean }) {
  return (
    <>
      {!isEnabled && (
        <span className="badge" data-tone="warning">
          Disabled
        </span>
      )}
      {isDeclared && <span className="badge">Read-only: set in a file</span>}
    </>
  );
}
