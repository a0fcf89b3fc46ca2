// `[^label]` and its note. A note is drawn where it stands, so it can stream like any block.
import type { MarkdownIt, StateBlock, StateCore, StateInline } from "markdown-it";
import { LIKELY_MARK, MARK, matchAt, NOTE } from "./patterns";

const IS_NUMBER = /^\d{1,4}$/;

/** One answer's footnotes, numbered in the order in which they appear. */
export class Footnotes {
  readonly defined = new Set<string>();
  private readonly numbers = new Map<string, number>();
  private readonly taken = new Set<number>();
  private highest = 0;

  get isUsed() {
    return this.numbers.size > 0;
  }

  /** A label that is a number keeps it, unless another label has it. */
  numberOf(label: string) {
    const isOwn = IS_NUMBER.test(label) && !this.taken.has(Number(label));
    const number = this.numbers.get(label) ?? (isOwn ? Number(label) : this.highest + 1);
    this.numbers.set(label, number);
    this.taken.add(number);
    this.highest = Math.max(this.highest, number);
    return String(number);
  }
}

/** The indented lines after a note are part of it, as those of a list's item are. */
function note(state: StateBlock, line: number, end: number, silent: boolean) {
  const { bMarks, tShift, sCount, blkIndent } = state;
  const [start = 0, shift = 0, indent = 0] = [bMarks[line], tShift[line], sCount[line]];
  const match = matchAt(NOTE, state.src, start + shift);
  if (!match?.[1] || silent) return match !== null;
  (state.env.footnotes as Footnotes).defined.add(match[1]);
  const opening = state.push("note_open", "div", 1);
  opening.attrSet("class", "footnote");
  state.push("mark", "", 0).content = match[1];
  [bMarks[line], tShift[line]] = [start + shift + match[0].length, 0];
  sCount[line] = state.blkIndent = blkIndent + 2;
  state.md.block.tokenize(state, line, end);
  [bMarks[line], tShift[line], sCount[line], state.blkIndent] = [start, shift, indent, blkIndent];
  opening.map = [line, state.line];
  state.push("note_close", "div", -1);
  return true;
}

function mark(state: StateInline, silent: boolean) {
  const { src, pos, env } = state;
  const match = !silent && src[pos] === "[" ? matchAt(MARK, src, pos) : null;
  if (!match?.[1] || pos + match[0].length > state.posMax) return false;
  // Without a note it may be a character class, as in [^a-z]. Notes come last in a stream.
  const isExpected = (env.isOpen || env.isCut) && matchAt(LIKELY_MARK, src, pos);
  const isDefined = (env.footnotes as Footnotes).defined.has(match[1]);
  const isLink = src[pos + match[0].length] === "(";
  if (!(isDefined || (!isLink && (isExpected || IS_NUMBER.test(match[1]))))) return false;
  state.push("mark", "", 0).content = match[1];
  state.pos += match[0].length;
  return true;
}

function number({ tokens, env, src }: StateCore) {
  if (!src.includes("[^")) return;
  for (const token of tokens.flatMap((block) => block.children ?? block)) {
    if (token.type === "mark") token.content = (env.footnotes as Footnotes).numberOf(token.content);
  }
}

export function footnotes(md: MarkdownIt) {
  md.block.ruler.before("reference", "note", note, { alt: ["paragraph"] });
  md.inline.ruler.before("link", "mark", mark);
  md.core.ruler.push("number", number);
}
