import { useState } from "react";

type Area = "localStorage" | "sessionStorage";

/** Storage may be full or turned off, and the app works without it. */
export function remember(key: string, value: unknown, area: Area = "localStorage"): void {
  try {
    if (value === undefined) window[area].removeItem(`pi-web ${key}`);
    else window[area].setItem(`pi-web ${key}`, JSON.stringify(value));
  } catch {}
}

export function recall<T>(key: string, otherwise: T, area: Area = "localStorage"): T {
  try {
    return JSON.parse(window[area].getItem(`pi-web ${key}`) ?? "null") ?? otherwise;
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
