// Closes what a stream has half written, so that no raw `**`, URL or table header flashes up.
import type { StateCore } from "markdown-it";

const HALF_TABLE = /(^|\n)\|.*(\n[ :|-]*)?$/;
const HALF_LINK = /!?\[([^[\]]*)\]\([^)\s]*$/;
const BARE_OPENER = /(^|[\s(])[*_~`]{1,3}$/;
/** An escape, a code span that is closed or runs to the end, or a run of delimiters. */
const MARKUP = /\\.|(`+)(?:.*?\1|(.*)$)|(\*{1,3}|_{1,2}|~~)/gs;
/** An open span is rarely longer. */
const REACH_CHARS = 1000;

function closed(text: string) {
  let open = "";
  let end = text.length;
  for (const { 1: ticks, 2: openCode, 3: run, index } of text.matchAll(MARKUP)) {
    if (openCode !== undefined) open = ticks + open;
    if (!run) continue;
    const [before = " ", after = " "] = [text[index - 1], text[index + run.length]];
    const isInWord = run[0] === "_" && /\w/.test(after);
    if (open.startsWith(run) && /\S/.test(before) && !isInWord) open = open.slice(run.length);
    else if (/[\s("'*_~[]/.test(before) && /\S/.test(after)) open = run + open;
    else if (open && index + run.length === text.length) end = index;
  }
  return open ? text.slice(0, end).trimEnd() + open : text;
}

export function mendEnd({ tokens, env }: StateCore) {
  if (!env.isOpen) return;
  const at = tokens.findLastIndex(
    (token) => token.nesting === 0 && (token.type !== "inline" || token.content !== ""),
  );
  const last = tokens[at];
  if (last?.type !== "inline") return;
  const isParagraph = tokens[at - 1]?.type === "paragraph_open";
  const text = isParagraph ? last.content.replace(HALF_TABLE, "") : last.content;
  const from = text.length > REACH_CHARS ? text.lastIndexOf("\n") + 1 : 0;
  const end = text.slice(from);
  if (end.length > 20 * REACH_CHARS) return;
  last.content =
    text.slice(0, from) + closed(end.replace(HALF_LINK, "$1").replace(BARE_OPENER, "$1"));
}
