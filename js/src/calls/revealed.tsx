import type { ComponentChild } from "preact";

export const MARK = /⟦(U\+[0-9A-F]{4,6}|\d+ blank lines)⟧/;

/** Text in which the kernel has named each unseen character. */
export function revealed(text: string): ComponentChild {
  return text.split(MARK).map((piece, at) => (at % 2 ? <mark>{piece}</mark> : piece));
}
