// Where models write what CommonMark would garble.
import type { MarkdownIt, StateBlock, StateCore } from "markdown-it";
import { CELL_BREAK, CELL_END } from "./patterns";

/** A row's cells. Pipes in code or math are text. */
function cellsOf(row: string) {
  const ends = [...row.matchAll(CELL_END)].flatMap((end) => (end[0] === "|" ? end.index : []));
  return [-1, ...ends].map((end, at) => row.slice(end + 1, ends[at]));
}

/** A table drops surplus cells. Here they join the last one. */
function keepCells({ tokens, src }: StateCore) {
  let lines: string[] | undefined;
  tokens.forEach(({ type, map }, at) => {
    if (type !== "tr_open" || !map) return;
    lines ??= src.split("\n");
    const row = (lines[map[0]] ?? "").replace(/^[ \t>]*\|?/, "").replace(/(?<!\\)\|[ \t]*$/, "");
    const cells: typeof tokens = [];
    for (let next = at + 2; tokens[next - 1]?.type === "td_open"; next += 3)
      cells.push(...tokens.slice(next, next + 1));
    if (row.split(/(?<!\\)\|/).length <= cells.length) return;
    const texts = cellsOf(row);
    cells.forEach((cell, column) => {
      const own = texts.slice(column, column + 1 < cells.length ? column + 1 : undefined);
      cell.content = own.join("|").replaceAll("\\|", "|").trim();
    });
  });
}

/** `<br>` is the only way to write a line break in a cell. */
function breakCells({ tokens }: StateCore) {
  tokens.forEach((token, at) => {
    if (!/^t[hd]_open$/.test(tokens[at - 1]?.type ?? "")) return;
    token.content = token.content.replace(CELL_BREAK, (_all, literal) => literal ?? "\n");
  });
}

/** Two spaces put a line under `1.`, where CommonMark wants three. */
function nestUnderNumber(state: StateBlock, line: number, end: number) {
  if (state.tokens.at(-1)?.type !== "list_item_open") return false;
  const start = (state.bMarks[line] ?? 0) + (state.tShift[line] ?? 0);
  const column = state.src.slice(state.bMarks[line], start).search(/\d+[.)] +$/);
  if (column < 0) return false;
  const indentOf = (at: number) => state.sCount[at] ?? 0;
  let next = line + 1;
  while (next < end && (state.isEmpty(next) || indentOf(next) >= state.blkIndent)) next++;
  if (next < end && indentOf(next) >= column + 2 && indentOf(line) === state.blkIndent) {
    state.blkIndent = state.sCount[line] = indentOf(next);
    [state.bMarks[line], state.tShift[line]] = [start, 0];
  }
  return false;
}

function markTasks({ tokens }: StateCore) {
  tokens.forEach((token, at) => {
    const item = tokens[at - 2];
    const box = item?.type === "list_item_open" && /^\[([ xX])\] /.exec(token.content);
    if (box && token.type === "inline") {
      token.meta = { isChecked: box[1] !== " " };
      token.content = token.content.slice(4);
      item.attrSet("class", "task");
    }
  });
}

export function leniency(md: MarkdownIt) {
  md.block.ruler.before("table", "nest", nestUnderNumber);
  md.core.ruler.before("inline", "cells", keepCells);
  md.core.ruler.before("inline", "breaks", breakCells);
  md.core.ruler.before("inline", "tasks", markTasks);
}
