// Finds formulas, and leaves prices alone.
import type { MarkdownIt, StateBlock, StateCore, StateInline } from "markdown-it";
import { FORMULAS, HALF_FORMULA, matchAt, NOT_TEX, SURELY_TEX } from "./patterns";

const DISPLAY_OPENER = /\$\$|\\\[/g;

/** The whole formula and its TeX, if one begins here. */
export function formulaAt(text: string, at: number) {
  for (const pattern of FORMULAS) {
    const match = matchAt(pattern, text, at);
    if (match?.[1]?.trim() && (SURELY_TEX.test(match[0]) || !NOT_TEX.test(match[0]))) return match;
  }
  return null;
}

function formula(state: StateInline, silent: boolean) {
  const char = state.src[state.pos];
  const match = (char === "$" || char === "\\") && formulaAt(state.src, state.pos);
  if (!match || state.pos + match[0].length > state.posMax) return false;
  if (!silent) {
    const block = /^(\$\$|\\\[)/.test(match[0]);
    Object.assign(state.push("math", "", 0), { content: match[1]?.trim(), block });
  }
  state.pos += match[0].length;
  return true;
}

/** Counts a formula's later lines as indented, so that they go on with its paragraph. */
function holdTogether(state: StateBlock, line: number, end: number) {
  const { src, bMarks, eMarks, env } = state;
  let reach = 0;
  for (let last = line, read = line; read <= last; read++) {
    const start = bMarks[read] ?? 0;
    const text = src.slice(start, eMarks[read]);
    if (text.search(DISPLAY_OPENER) < 0) continue;
    for (const { index } of text.matchAll(DISPLAY_OPENER)) {
      if (start + index < reach) continue;
      let match = formulaAt(src, start + index);
      if (env.isOpen || env.isCut) match ??= matchAt(HALF_FORMULA, src, start + index);
      reach = start + index + (match?.[0].length ?? 0);
      while (last + 1 < end && (bMarks[last + 1] ?? 0) < reach) {
        state.sCount[++last] = state.blkIndent + 4;
      }
    }
  }
  return false;
}

/** A displayed formula has a line to itself without them. */
function dropBreaks({ tokens, src }: StateCore) {
  if (src.search(DISPLAY_OPENER) < 0) return;
  for (const token of tokens) {
    token.children &&= token.children.filter(
      ({ type }, at, all) => type !== "softbreak" || !(all[at - 1]?.block || all[at + 1]?.block),
    );
  }
}

export function math(md: MarkdownIt) {
  md.block.ruler.before("lheading", "math", holdTogether, { alt: ["paragraph"] });
  md.inline.ruler.before("escape", "math", formula);
  md.core.ruler.push("math", dropBreaks);
}
