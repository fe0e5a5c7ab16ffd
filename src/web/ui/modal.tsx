import { X } from "lucide-react";
import { Dialog } from "radix-ui";
import { createContext, type FormEvent, type ReactNode, useEffect, useRef, useState } from "react";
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

/** Why the form was last refused, for its fields to show their part. */
export const FormError = createContext<unknown>(undefined);

interface FormModalProps extends ModalProps {
  action: string;
  isDestructive?: boolean;
  onSubmit(fields: Record<string, string>): Promise<unknown>;
}

/** Closes when `onSubmit` succeeds, and otherwise shows why it did not. */
export function FormModal({ action, isDestructive, onSubmit, children, ...modal }: FormModalProps) {
  const [status, setStatus] = useState<{ isBusy?: boolean; error?: unknown }>({});
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (status.error) form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [status]);
  const submit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    setStatus({ isBusy: true });
    const fields = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    onSubmit(fields).then(modal.onClose, (error) => setStatus({ error }));
  };
  return (
    <Modal {...modal}>
      <form ref={form} className="stack" onSubmit={submit}>
        <FormError value={status.error}>{children}</FormError>
        {!!status.error && (
          <p className="error-text" role="alert">
            {messageOf(status.error)}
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
