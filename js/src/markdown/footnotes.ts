// `[^label]` and its note. A note is drawn where it stands, so it can stream like any block.
import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";
import type { Context } from "./parser";

const NOTE = /^\[\^([^\s\]]{1,80})\]:\s*/;
const REFERENCE = /\[\^([^\s\]]{1,80})\]/y;

function numberOf(label: string, { footnotes }: Context) {
  if (!footnotes.has(label)) footnotes.set(label, footnotes.size + 1);
  return /^\d+$/.test(label) ? label : String(footnotes.get(label));
}

function note(state: StateBlock, start: number, _end: number, silent: boolean) {
  const from = (state.bMarks[start] ?? 0) + (state.tShift[start] ?? 0);
  if (!state.src.startsWith("[^", from)) return false;
  const line = state.src.slice(from, state.eMarks[start]);
  const match = NOTE.exec(line);
  if (!match?.[1] || silent) return match !== null;
  state.line = start + 1;
  const opening = state.push("note_open", "p", 1);
  opening.map = [start, state.line];
  opening.attrSet("class", "footnote");
  state.push("reference", "", 0).content = numberOf(match[1], state.env as Context);
  Object.assign(state.push("inline", "", 0), {
    content: line.slice(match[0].length),
    children: [],
  });
  state.push("note_close", "p", -1);
  return true;
}

function reference(state: StateInline, silent: boolean) {
  if (!state.src.startsWith("[^", state.pos)) return false;
  REFERENCE.lastIndex = state.pos;
  const label = REFERENCE.exec(state.src)?.[1];
  const context = state.env as Context;
  // Without a note it may be a character class, as in [^a-z]. Notes come last in a stream.
  const isExpected = context.isOpen && /(^|-)\d+$/.test(label ?? "");
  if (!label || !(context.footnotes.has(label) || isExpected)) return false;
  if (!silent) state.push("reference", "", 0).content = numberOf(label, context);
  state.pos = REFERENCE.lastIndex;
  return true;
}

export function footnotes(md: MarkdownIt) {
  md.block.ruler.before("reference", "note", note, { alt: ["paragraph", "reference"] });
  md.inline.ruler.before("link", "footnote", reference);
}
