// An answer as compact markup. tests/answers/outline.py makes the same of the HTML export.
import type { Token } from "markdown-it";
import { Blocks } from "../src/markdown/blocks";

function opening(token: Token) {
  const { href, start, dir, class: kind } = Object.fromEntries(token.attrs ?? []);
  const url = /^data:/.test(String(href)) ? "" : href;
  return `<${[token.tag, url, start, dir === "rtl" && dir, kind].filter(Boolean).join(" ")}>`;
}

function leaf({ type, content, block, children, meta }: Token) {
  switch (type) {
    case "inline":
      return (meta ? (meta.isChecked ? "☑" : "☐") : "") + outline(children ?? []);
    case "softbreak":
    case "hardbreak":
      return "<br>";
    case "hr":
      return "<hr>";
    case "code_inline":
      return `<code>${content}</code>`;
    case "fence":
    case "code_block":
      return `<pre><code>${content.replace(/\n$/, "")}</code></pre>`;
    case "math":
      return `{${block ? "display" : "math"}:${content}}`;
    case "mark":
      return `<sup>${content}</sup>`;
    default:
      return content;
  }
}

export function outline(tokens: Token[]): string {
  const piece = (token: Token) => {
    if (token.hidden) return "";
    if (token.type === "image") return `{image:${token.content || "Image"}}`;
    const earlierRows = token.meta?.earlierRows as Token[][] | undefined;
    if (earlierRows) return opening(token) + outline(earlierRows.flat());
    if (token.nesting) return token.nesting > 0 ? opening(token) : `</${token.tag}>`;
    return leaf(token);
  };
  return tokens.map(piece).join("");
}

export function tokensOf(blocks: Blocks, text: string, done: boolean, isCut = false) {
  while (!blocks.advance(text, done, isCut));
  return [...blocks.finished.flat(), ...blocks.open];
}

/** As it ends up after arriving `step` characters at a time. */
export function streamed(text: string, step = 1, isCut = false) {
  const blocks = new Blocks();
  for (let end = step; end < text.length; end += step) tokensOf(blocks, text.slice(0, end), false);
  return tokensOf(blocks, text, true, isCut);
}
