import type { ComponentChild } from "preact";

/** Text with each match's group in an element. The pattern has exactly one group. */
export function marked(
  text: string,
  pattern: RegExp,
  Tag: "mark" | "code" = "mark",
): ComponentChild {
  return text.split(pattern).map((piece, at) => (at % 2 ? <Tag>{piece}</Tag> : piece));
}
