// Markup that is nested beyond reason is text. The parser would be slow on it, or drop it.
import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";
import { BRACKET } from "./patterns";

const DEEPEST_BLOCK = 40;
const DEEPEST_BRACKET = 4;
const FEW_BRACKETS = 50;

function deepBlock(state: StateBlock, line: number, end: number) {
  if (state.level < DEEPEST_BLOCK) return false;
  const paragraph = state.md.block.ruler.getRules("").at(-1);
  return paragraph?.(state, line, end, false) ?? false;
}

/** The places of the brackets that may begin a link: those that close, and hold few levels. */
function linkStarts(text: string) {
  const starts = new Set<number>();
  let open: number[] = [];
  for (const { 0: found, index } of text.matchAll(BRACKET)) {
    if (found === "[") open = [...open.slice(1 - DEEPEST_BRACKET), index];
    else if (found === "]") starts.add(open.pop() ?? -1);
  }
  return starts;
}

const startsIn = new WeakMap<StateInline, Set<number> | null>();

function strayBracket(state: StateInline, silent: boolean) {
  const { src, pos } = state;
  const at = src[pos] === "!" ? pos + 1 : pos;
  if (src[at] !== "[") return false;
  if (!startsIn.has(state)) {
    startsIn.set(state, src.split("[").length > FEW_BRACKETS ? linkStarts(src) : null);
  }
  if (startsIn.get(state)?.has(at) ?? true) return false;
  if (!silent) state.pending += src[pos];
  state.pos++;
  return true;
}

export function limits(md: MarkdownIt) {
  md.block.ruler.before("table", "deep", deepBlock);
  md.inline.ruler.before("link", "stray", strayBracket);
}
