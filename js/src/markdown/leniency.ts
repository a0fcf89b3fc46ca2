// Where models write what CommonMark would garble.
import type { MarkdownIt, StateCore } from "markdown-it";

const CELL = /\|((?:\\.|(`+).*?\2|\$\S[^$]*\S\$(?!\w)|[^|])*)/g;
const CJK = /[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]/;

/** A table drops surplus cells. Pipes in code or math are text, and the rest joins the last cell. */
function keepCells({ tokens, src }: StateCore) {
  let lines: string[] | undefined;
  tokens.forEach(({ type, map }, at) => {
    if (type !== "tr_open" || !map) return;
    lines ??= src.split("\n");
    const row = (lines[map[0]] ?? "").replace(/^[\s>]*\|?/, "|").replace(/(?<!\\)\|\s*$/, "");
    const cells: typeof tokens = [];
    for (let next = at + 2; tokens[next - 1]?.type === "td_open"; next += 3)
      cells.push(...tokens.slice(next, next + 1));
    if (row.split(/(?<!\\)\|/).length - 1 <= cells.length) return;
    const texts = Array.from(row.matchAll(CELL), (match) => match[1]);
    cells.forEach((cell, column) => {
      const own = texts.slice(column, column + 1 < cells.length ? column + 1 : undefined);
      cell.content = own.join("|").replaceAll("\\|", "|").trim();
    });
  });
}

export function leniency(md: MarkdownIt) {
  md.core.ruler.after("block", "cells", keepCells);
  // CJK text has no spaces, which CommonMark wants between punctuation's `**` and a word.
  md.inline.State = class extends md.inline.State {
    override scanDelims(start: number, canSplitWord: boolean) {
      const run = super.scanDelims(start, canSplitWord);
      const [before = " ", after = " "] = [this.src[start - 1], this.src[start + run.length]];
      if (!canSplitWord || !CJK.test(before + after)) return run;
      return { ...run, can_open: /\S/.test(after), can_close: /\S/.test(before) };
    }
  };
}
