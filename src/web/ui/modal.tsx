import { X } from "lucide-react";
import { Dialog } from "radix-ui";
import { type FormEvent, type ReactNode, useEffect, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";
import { Button, IconButton } from "./buttons.tsx";

interface ModalProps {
  title: string;
  onClose(): void;
  children: ReactNode;
}

export function Modal({ title, onClose, children }: ModalProps) {
  // It has no trigger of Radix's to give the focus back to.
  const [opener] = useState(document.activeElement as HTMLElement | null);
  useEffect(() => () => void setTimeout(() => opener?.focus()), [opener]);
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        {/* Radix's own overlay injects a style element, which the content security policy forbids. */}
        <div className="backdrop">
          <Dialog.Content className="modal" aria-describedby={undefined}>
            <Dialog.Title>{title}</Dialog.Title>
            {children}
            <IconButton className="modal-close" label="Close" icon={X} onClick={onClose} />
          </Dialog.Content>
        </div>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

interface FormModalProps extends ModalProps {
  action: string;
  isDestructive?: boolean;
  onSubmit(fields: Record<string, string>): Promise<unknown>;
}

/** Closes when `onSubmit` succeeds, and otherwise shows why it did not. */
export function FormModal({ action, isDestructive, onSubmit, children, ...modal }: FormModalProps) {
  const [status, setStatus] = useState<{ isBusy?: boolean; error?: string }>({});
  const submit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    setStatus({ isBusy: true });
    const fields = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    onSubmit(fields).then(modal.onClose, (error) => setStatus({ error: messageOf(error) }));
  };
  return (
    <Modal {...modal}>
      <form className="stack" onSubmit={submit}>
        {children}
        {status.error && (
          <p className="error-text" role="alert">
            {status.error}
          </p>
        )}
        <div className="actions">
          <Button onClick={modal.onClose}>Cancel</Button>
          <Button type="submit" kind={isDestructive ? "danger" : "primary"} disabled={status.isBusy}>
            {action}
          </Button>
        </div>
      </form>
    </Modal>
  );
}
