// Closes what a stream has half written, so that no raw `**`, TeX, URL or table header flashes up.
import type { StateCore } from "markdown-it";
import { formulaAt } from "./math-rules";
import { HALF_FORMULA, HALF_MARKUP, MARKUP, matchAt, OPENS_AFTER } from "./patterns";

const HALF_TABLE = /(^|\n)\|.*(\n[ :|-]*)?$/;
/** A formula too short to tell from text, which is held back for a moment. */
const UNDECIDED =
  /(?<![\w$])\$\$?(?: ?(?:[A-Za-z](?!\w)(?:[-+*/ (),|'<>]|\w(?!\w)){0,80})?)(?:\$[nrst])?$/y;
const CLOSERS: Record<string, string> = { "\\[": "\\]", "\\(": "\\)" };
/** An open span is rarely longer. */
const REACH_CHARS = 10_000;

/** A half formula waits for its end. If none will come, it is closed, so that nothing is lost. */
function wholeFormula(half: RegExpExecArray) {
  const opener = half.slice(1).join("");
  const tex = half[0].slice(opener.length).replace(/(?<![\\$ \n])[\\$ \n]+$/, "");
  const padding = /^[ \n]?/.exec(tex)?.[0];
  return tex && opener + tex + padding + (CLOSERS[opener] ?? opener);
}

function closed(text: string, isOpen: boolean) {
  let open = "";
  let [end, formula] = [text.length, ""];
  for (let at = 0, found = matchAt(MARKUP, text, 0); found; found = matchAt(MARKUP, text, at)) {
    const { 0: whole, 1: dollar, 2: ticks, 3: openCode, 4: run, index } = found;
    at = index + ((dollar && formulaAt(text, index)?.[0]) || whole).length;
    if (dollar && at === index + whole.length) {
      const half = matchAt(HALF_FORMULA, text, index);
      if (half || (isOpen && matchAt(UNDECIDED, text, index))) {
        [end, formula] = [index, half && !isOpen ? wholeFormula(half) : ""];
        break;
      }
    }
    if (openCode !== undefined) return text.trimEnd() + ticks + open;
    if (!run) continue;
    const [before = " ", after = " "] = [text[index - 1], text[at]];
    const isInWord = run[0] === "_" && /\w/.test(after);
    if (open.startsWith(run) && /\S/.test(before) && !isInWord) open = open.slice(run.length);
    else if (OPENS_AFTER.test(before) && /\S/.test(after)) open = run + open;
    else if (open && at === text.length) end = index;
  }
  const kept = text.slice(0, end) + formula;
  return (isOpen ? kept.replace(/(?<!\\)\\$/, "") : kept).trimEnd() + open;
}

export function mendEnd({ tokens, env, src }: StateCore) {
  if (!(env.isOpen || env.isCut) || src.endsWith("\n\n")) return;
  const at = tokens.findLastIndex(
    (token) => token.nesting === 0 && (token.type !== "inline" || token.content !== ""),
  );
  const last = tokens[at];
  const isInLastBlock =
    at > tokens.findLastIndex((token) => token.level === 0 && token.nesting > 0);
  if (last?.type !== "inline" || !isInLastBlock) return;
  const mayBeTable = env.isOpen && tokens[at - 1]?.type === "paragraph_open";
  const text = mayBeTable ? last.content.replace(HALF_TABLE, "") : last.content;
  const from = text.length > REACH_CHARS ? text.lastIndexOf("\n") + 1 : 0;
  const end = text.slice(from);
  if (end.length > 2 * REACH_CHARS) return;
  last.content = text.slice(0, from) + closed(end.replace(HALF_MARKUP, "$1"), env.isOpen === true);
}
