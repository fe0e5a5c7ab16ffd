// biome-ignore-all lint/suspicious/noArrayIndexKey: the parts of a message have only their position
import { Fragment, type ReactNode } from "react";
import type { Part } from "../../protocol/history.ts";
import { AttachedFile, SafeImage } from "./safe.tsx";

/** A message's text, images and attachments. */
export function Parts({ parts, text }: { parts: readonly Part[]; text(text: string): ReactNode }) {
  return parts.map((part, at) => {
    const { name = "Image", mimeType = "", data, displayUrl } = Object(part) as Part;
    if (displayUrl) return <AttachedFile key={at} name={name} mimeType={mimeType} url={displayUrl} />;
    if (data) return <SafeImage key={at} src={`data:${mimeType};base64,${data}`} alt={name} />;
    return typeof part?.text === "string" ? <Fragment key={at}>{text(part.text)}</Fragment> : null;
  });
}
