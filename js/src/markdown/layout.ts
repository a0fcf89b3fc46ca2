// What a block's text says of its layout: its direction, and how narrow a cell may become.
import type { MarkdownIt, StateCore, Token } from "markdown-it";
import { count, LEFT_TO_RIGHT, RIGHT_TO_LEFT, WIDE } from "./patterns";

/** A cell of up to this many Latin letters stays on one line. */
const SHORT_CELL = 16;
const FOLLOWS_TABLE = /^(thead|tbody|tr)$/;

/** How many of its words run right to left, and how many left to right. Code and URLs have none. */
function wordsIn(inline: Token) {
  const isWords = (token: Token, at: number, all: Token[]) =>
    token.type === "text" && !(all[at - 1]?.info === "auto" && all[at - 1]?.nesting === 1);
  const text = (inline.children ?? [])
    .filter(isWords)
    .map((token) => token.content)
    .join(" ");
  return [count(RIGHT_TO_LEFT, text), count(LEFT_TO_RIGHT, text)] as const;
}

/** Each block runs the way that most of its words do, whichever comes first. */
function setDirections({ tokens, src }: StateCore) {
  if (src.search(RIGHT_TO_LEFT) < 0) return;
  const open: [block: Token, rtl: number, ltr: number][] = [];
  let [rtl, ltr] = [0, 0];
  for (const token of tokens) {
    if (token.nesting === 1) open.push([token, rtl, ltr]);
    else if (token.nesting === -1) {
      const [block, rtlBefore, ltrBefore] = open.pop() ?? [token, rtl, ltr];
      if (rtl + ltr > rtlBefore + ltrBefore && !FOLLOWS_TABLE.test(block.tag)) {
        block.attrSet("dir", rtl - rtlBefore >= ltr - ltrBefore ? "rtl" : "ltr");
      }
    } else {
      const [moreRtl, moreLtr] = wordsIn(token);
      [rtl, ltr] = [rtl + moreRtl, ltr + moreLtr];
    }
  }
}

function markLongCells({ tokens }: StateCore) {
  tokens.forEach((token, at) => {
    if (!/^t[hd]_open$/.test(token.type)) return;
    const text = (tokens[at + 1]?.children ?? []).map((child) => child.content).join("");
    if ([...text].length + count(WIDE, text) > SHORT_CELL) token.attrSet("class", "long");
  });
}

export function layout(md: MarkdownIt) {
  md.core.ruler.push("directions", setDirections);
  md.core.ruler.push("sizes", markLongCells);
}
