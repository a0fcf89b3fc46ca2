import { marked } from "../ui/marked";

export const MARK = /⟦(U\+[0-9A-F]{4,6}|\d+ blank lines)⟧/;

/** Text in which the kernel has named each unseen character. */
export function revealed(text: string) {
  return marked(text, MARK);
}
