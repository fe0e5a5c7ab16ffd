import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";

export function Button({
  kind = "plain",
  ...props
}: ComponentProps<"button"> & { kind?: "plain" | "primary" | "danger" | "quiet" }) {
  return <button type="button" className={`button ${kind}`} {...props} />;
}

export function IconButton({
  label,
  icon: Icon,
  className = "",
  ...props
}: ComponentProps<"button"> & { label: string; icon: LucideIcon }) {
  return (
    <button type="button" className={`icon-button ${className}`} aria-label={label} title={label} {...props}>
      <Icon size={17} />
    </button>
  );
}

interface CopyProps {
  label?: string;
  text: string | (() => string | Promise<string>);
  onError?(error: unknown): void;
}

export function CopyButton({ label = "Copy", text, onError }: CopyProps) {
  const [isCopied, setCopied] = useState(false);
  const onClick = async () => {
    await copy(typeof text === "string" ? text : await text());
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <IconButton
      label={isCopied ? "Copied" : label}
      icon={isCopied ? Check : Copy}
      onClick={() => onClick().catch(onError)}
    />
  );
}

/** A host reached over plain HTTP from another machine has no `navigator.clipboard`. */
async function copy(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  const onCopy = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", onCopy, { once: true });
  document.execCommand("copy");
}
