import { Download, Ellipsis, Keyboard, Pencil, Power, Trash2 } from "lucide-react";
import { useState } from "react";
import { post, send } from "../api.ts";
import { withBase } from "../base-path.ts";
import { navigate } from "../router.ts";
import { useLook } from "../services/mode.ts";
import { useSession } from "../session/session.ts";
import { remember } from "../storage.ts";
import { IconButton } from "../ui/buttons.tsx";
import { Menu, MenuItem } from "../ui/menu.tsx";
import { FormModal } from "../ui/modal.tsx";
import { toastError } from "../ui/toasts.tsx";
import { refreshList } from "./layout.ts";

export function SessionMenu({ title, onHelp }: { title: string; onHelp(): void }) {
  const { id: sessionId, path } = useSession();
  const [open, setOpen] = useState<"rename" | "delete">();
  const { session: noun } = useLook();
  const onClose = () => setOpen(undefined);
  const download = (format: string) =>
    Object.assign(document.createElement("a"), {
      href: withBase(`${path}/export?format=${format}`),
      download: "",
    }).click();
  const erase = async () => {
    await post("/api/sessions/delete", { sessionId });
    remember(`draft ${sessionId}`, undefined);
    navigate("/", { replace: true });
    refreshList();
  };
  return (
    <>
      <Menu trigger={<IconButton label="Session menu" icon={Ellipsis} />}>
        <MenuItem icon={Pencil} onSelect={() => setOpen("rename")}>
          Rename
        </MenuItem>
        <MenuItem icon={Download} onSelect={() => download("md")}>
          Export as Markdown
        </MenuItem>
        <MenuItem icon={Download} onSelect={() => download("jsonl")}>
          Export pi's transcript
        </MenuItem>
        <MenuItem icon={Keyboard} onSelect={onHelp}>
          Keyboard shortcuts
        </MenuItem>
        <MenuItem icon={Power} onSelect={() => send(path, { method: "DELETE" }).then(refreshList, toastError)}>
          Stop the {noun}
        </MenuItem>
        <MenuItem icon={Trash2} onSelect={() => setOpen("delete")}>
          Delete
        </MenuItem>
      </Menu>
      {open === "rename" && (
        <FormModal
          title={`Rename the ${noun}`}
          action="Rename"
          onClose={onClose}
          onSubmit={({ name }) => post("/api/sessions/rename", { sessionId, name }).then(refreshList)}
        >
          <label>
            Name <input name="name" required maxLength={200} defaultValue={title} />
          </label>
        </FormModal>
      )}
      {open === "delete" && (
        <FormModal title={`Delete this ${noun}?`} action="Delete" isDestructive onClose={onClose} onSubmit={erase}>
          <p>Its history, state and files are erased for good.</p>
        </FormModal>
      )}
    </>
  );
}
