import { X } from "lucide-react";
import { create } from "zustand";
import { messageOf } from "../../protocol/errors.ts";
import { IconButton } from "./buttons.tsx";

type Tone = "info" | "warning" | "error";

const useToasts = create<{ id: number; text: string; tone: Tone }[]>(() => []);
let lastId = 0;

export function toast(text: string, tone: Tone = "info"): void {
  const id = ++lastId;
  useToasts.setState((toasts) => [...toasts.filter((one) => one.text !== text).slice(-3), { id, text, tone }], true);
  setTimeout(() => dismiss(id), tone === "info" ? 4000 : 12_000);
}

export function toastError(error: unknown): void {
  toast(messageOf(error), "error");
}

function dismiss(id: number): void {
  useToasts.setState((toasts) => toasts.filter((one) => one.id !== id), true);
}

export function Toasts() {
  return (
    <div className="toasts" role="status">
      {useToasts().map(({ id, text, tone }) => (
        <div key={id} className="toast" data-tone={tone}>
          <span>{text}</span>
          <IconButton label="Dismiss" icon={X} onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
