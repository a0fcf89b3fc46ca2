// Finds formulas, and leaves prices alone.
import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";

const FORMS: [pattern: RegExp, isDisplay: boolean][] = [
  [/\$\$([^`]{1,4000}?)\$\$/y, true],
  // `\[1\]` is an escaped bracket, so a formula needs a sign of being one.
  [/\\\[(?=[^\]]{0,200}?(?:[\^_=]|\\[a-zA-Z]))([^`]{1,4000}?)\\\]/y, true],
  [/\\\(([^`]{1,1000}?)\\\)/y, false],
  // No space inside either dollar, and no word right after the second.
  [/(?<![\w$])\$(?![\s$])((?:[^$`\n\\]|\\.){1,500}?)(?<![\s(*/-])\$(?![\w{])/y, false],
];
const CLOSERS: Record<string, string> = { $$: "$$", "\\[": "\\]" };

function inline(state: StateInline, silent: boolean) {
  const char = state.src[state.pos];
  if (char !== "$" && char !== "\\") return false;
  for (const [pattern, isDisplay] of FORMS) {
    pattern.lastIndex = state.pos;
    const match = pattern.exec(state.src);
    if (!match?.[1]?.trim() || pattern.lastIndex > state.posMax) continue;
    if (!silent) {
      Object.assign(state.push("math", "", 0), { content: match[1], block: isDisplay });
    }
    state.pos = pattern.lastIndex;
    return true;
  }
  return false;
}

function block(state: StateBlock, start: number, end: number, silent: boolean) {
  const line = (at: number) => state.getLines(at, at + 1, state.blkIndent, false).trim();
  const first = state.src[(state.bMarks[start] ?? 0) + (state.tShift[start] ?? 0)];
  const closer = (first === "$" || first === "\\") && CLOSERS[line(start)];
  if (!closer) return false;
  let close = start + 1;
  while (close < end && !state.isEmpty(close) && line(close) !== closer) close++;
  const isClosed = close < end && !state.isEmpty(close);
  if (!isClosed && !(state.env.isOpen && close === state.lineMax)) return false;
  if (silent) return true;
  state.line = Math.min(close + 1, end);
  Object.assign(state.push(isClosed ? "math" : "code_block", "", 0), {
    content: state.getLines(start + 1, close, state.blkIndent, false),
    map: [start, state.line],
  });
  return true;
}

export function math(md: MarkdownIt) {
  md.inline.ruler.before("escape", "math", inline);
  md.block.ruler.after("fence", "math", block, { alt: ["paragraph"] });
}
