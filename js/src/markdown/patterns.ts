// The exports read the same patterns, so that both sides find the same things in an answer.
import {
  bareMarker,
  cellFormula,
  citation,
  definition,
  formulas,
  halfFormula,
  halfMarkup,
  leftToRight,
  likelyMark,
  lineBreak,
  literal,
  mark,
  markup,
  note,
  notTex,
  opensAfter,
  rightToLeft,
  surelyTex,
  wide,
} from "../../../agentwidget/render/markdown/patterns.json";

const compiled = (flags: string) => (source: string) => new RegExp(source, `su${flags}`);
const [first, every, sticky] = [compiled(""), compiled("g"), compiled("y")];

export const FORMULAS = formulas.map(sticky);
export const SURELY_TEX = first(surelyTex);
export const NOT_TEX = first(notTex.join("|"));
export const HALF_FORMULA = sticky(halfFormula);
export const CELL_END = every(`${literal}|${cellFormula}|\\|`);
export const CELL_BREAK = every(`(${literal})|${lineBreak}`);
export const BRACKET = every(`${literal}|[\\[\\]]`);
export const NOTE = sticky(note);
export const MARK = sticky(mark);
export const LIKELY_MARK = sticky(likelyMark);
export const DEFINITION = every(definition);
export const CITATION = sticky(citation);
export const RIGHT_TO_LEFT = every(rightToLeft);
export const LEFT_TO_RIGHT = every(leftToRight);
export const WIDE = every(wide);
export const BARE_MARKER = first(bareMarker);
export const HALF_MARKUP = first(halfMarkup);
export const MARKUP = every(markup);
export const OPENS_AFTER = first(opensAfter);

export function matchAt(pattern: RegExp, text: string, at: number) {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

export function count(pattern: RegExp, text: string) {
  return text.match(pattern)?.length ?? 0;
}
