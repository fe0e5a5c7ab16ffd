/** How an attachment appears in text for the model. The first group is its id. */
export const MARKER = /\[attachment id=(att_[\w-]+) type=\S+ name=[^\]\n]*\]/g;

export const ATTACHMENT_ID = /^att_[\w-]+$/;

/** A name cannot close its marker or open another. Stored names have no line breaks. */
export function markerOf({ id, mimeType, name }: { id: string; mimeType: string; name: string }): string {
  return `[attachment id=${id} type=${mimeType} name=${name.replaceAll("[", "(").replaceAll("]", ")")}]`;
}

/** The images that models take. */
export function isModelImage(mimeType: string): boolean {
  return /^image\/(png|jpeg|gif|webp)$/.test(mimeType);
}
