import { useState } from "react";

/** Storage may be full or turned off, and the app works without it. */
export function remember(key: string, value: unknown): void {
  try {
    if (value === undefined) localStorage.removeItem(`pi-web ${key}`);
    else localStorage.setItem(`pi-web ${key}`, JSON.stringify(value));
  } catch {}
}

export function recall<T>(key: string, otherwise: T): T {
  try {
    return JSON.parse(localStorage.getItem(`pi-web ${key}`) ?? "null") ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function useRemembered<T>(key: string, initial: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => recall(key, initial));
  return [
    value,
    (next) => {
      remember(key, next);
      setValue(next);
    },
  ];
}
