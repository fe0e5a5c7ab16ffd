import { create } from "zustand";
import type { ErrorBody } from "../protocol/agent.ts";
import type { Attachment } from "../protocol/attachments.ts";
import { type ErrorCode, PiWebError } from "../protocol/errors.ts";
import { withBase } from "./base-path.ts";

export const useSignedOut = create(() => false);

export interface Uploaded {
  attachment: Attachment;
  displayUrl: string;
}

export function sessionPath(sessionId: string): string {
  return `/api/sessions/${sessionId}`;
}

export function get<T>(
  path: string,
  query?: Record<string, string | number | undefined>,
  signal?: AbortSignal,
): Promise<T> {
  const given = Object.entries(query ?? {}).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return send(given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path, { signal });
}

export function post<T>(path: string, body: unknown = {}): Promise<T> {
  return send(path, { method: "POST", body: JSON.stringify(body) });
}

export function put<T>(path: string, body: unknown): Promise<T> {
  return send(path, { method: "PUT", body: JSON.stringify(body) });
}

export async function send<T>(path: string, init?: RequestInit): Promise<T> {
  const response = await fetch(withBase(path), init).catch((error) => {
    throw init?.signal?.aborted ? error : unreachable();
  });
  return unwrap(response.status, await response.text());
}

/** `fetch` reports no upload progress. */
export function upload(
  path: string,
  file: File,
  onProgress: (share: number) => void,
  signal: AbortSignal,
): Promise<Uploaded> {
  const request = new XMLHttpRequest();
  const form = new FormData();
  form.append("file", file);
  request.open("POST", withBase(path));
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal.addEventListener("abort", () => request.abort());
  return new Promise((resolve, reject) => {
    request.onload = resolve;
    request.onerror = request.onabort = () => reject(unreachable());
    request.send(form);
  }).then(() => unwrap(request.status, request.responseText));
}

export function codeOf(error: unknown): ErrorCode | undefined {
  return error instanceof PiWebError ? error.code : undefined;
}

export function unwrap<T>(status: number, text: string): T {
  if (status < 300) return JSON.parse(text);
  let error: ErrorBody | undefined;
  try {
    error = JSON.parse(text).error;
  } catch {} // A proxy's own error page.
  if (error?.code === "UNAUTHORIZED") useSignedOut.setState(true, true);
  throw error ? PiWebError.from(error) : new Error(`The host answered ${status}.`);
}

function unreachable(): Error {
  return new Error("The host cannot be reached. Is pi-web still running?");
}
