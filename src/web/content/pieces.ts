const PIECE_CHARS = 4000;

/** Cuts long text at line ends, or failing that at spaces. Appending to the text changes only the last piece. */
export function pieces(text: string): string[] {
  const found: string[] = [];
  let from = 0;
  while (text.length - from > PIECE_CHARS) {
    const window = text.slice(from, from + PIECE_CHARS);
    const length =
      window.lastIndexOf("\n") + 1 ||
      window.lastIndexOf(" ") + 1 ||
      window.toWellFormed().replace(/\uFFFD$/, "").length;
    found.push(window.slice(0, length));
    from += length;
  }
  return [...found, text.slice(from)];
}
