// Parses a growing text so that the work is linear: a finished block is never read again.
import type { Token } from "markdown-it";
import { newContext, parse } from "./parser";
import { BARE_MARKER } from "./patterns";

/** Parsed in one go, so that the page stays responsive during a burst. */
const SLICE_CHARS = 3000;
/** A list or paragraph longer than this is drawn as several, and a table is read in pieces. */
const GIANT_CHARS = 16_000;

/** The tokens of one growing text. */
export class Blocks {
  /** The finished blocks. They only grow in number, until `epoch` changes. */
  finished: Token[][] = [];
  open: Token[] = [];
  epoch = 0;
  /** How many characters of the text have been parsed. */
  read = 0;
  private context = newContext(true);
  private text = "";
  private tail = "";
  private isDone = false;
  private isCut = false;
  private hasDefinitions = false;
  private listStart: number | null = null;
  /** The rows of the open table that are no longer in `tail`. */
  private earlierRows: Token[][] = [];

  /**
   * Reads the next slice of the text. False if there is more to read.
   * `isCut` means that a text that is done ends before its writer meant it to.
   */
  advance(text: string, done: boolean, isCut = false): boolean {
    const isSame = text === this.text && done === this.isDone && isCut === this.isCut;
    if (isSame && this.read === text.length) return true;
    if (this.isDone || text.slice(0, this.text.length) !== this.text) this.restart();
    Object.assign(this, { text, isCut });
    let end = Math.min(text.length, this.read + Math.max(SLICE_CHARS, this.tail.length >> 1));
    if (text[end - 1] === "\r" && (end < text.length || !done)) end += end < text.length ? 1 : -1;
    this.tail += text.slice(this.read, end).replace(/\r\n?/g, "\n");
    const isWhole = this.read === 0 && end === text.length;
    this.read = end;
    this.isDone = done && end === text.length;
    if (this.isDone) this.finish(isWhole);
    else this.parseOpen();
    return end >= text.length - (text.endsWith("\r") && !done ? 1 : 0);
  }

  private restart() {
    Object.assign(this, new Blocks(), { epoch: this.epoch + 1 });
  }

  private finish(isWhole: boolean) {
    const { isCut } = this;
    const settled = (text: string) => (isCut ? text.replace(BARE_MARKER, "") : text);
    Object.assign(this.context, { isOpen: false, isCut });
    this.open = this.parse(settled(this.tail));
    // A definition changes text that came before it.
    if (!isWhole && (this.hasDefinitions || this.context.footnotes.isUsed)) {
      Object.assign(this, {
        finished: [],
        listStart: null,
        earlierRows: [],
        epoch: this.epoch + 1,
      });
      this.context = { ...newContext(false), isCut };
      this.open = this.parse(settled(this.text.replace(/\r\n?/g, "\n")));
    }
    this.finishBefore(this.open.length);
  }

  /** Moves the open tokens up to a place into `finished`, block by block. */
  private finishBefore(end: number) {
    for (const token of this.open.splice(0, end)) {
      if (token.level === 0 && token.nesting >= 0) this.finished.push([]);
      this.finished.at(-1)?.push(token);
    }
  }

  private parseOpen() {
    // A half-written definition must not be remembered.
    this.context.references = {};
    const source = this.tail.replace(BARE_MARKER, "");
    this.open = this.parse(source);
    const lines = source.split("\n");
    // A block is finished once the next one's first line is: until then they may still merge.
    // So may all those since the last blank line, if a formula can still close around them.
    const blank = lines.slice(0, -1).findLastIndex((line) => !line.trim());
    const mayClose = source.length < GIANT_CHARS && /\$\$|\\\[/.test(lines.slice(blank + 1).join());
    const limit = Math.min(lines.length - 1, mayClose ? blank + 2 : lines.length);
    const startsBlock = (token: Token) => token.map && token.map[0] < limit;
    const at = this.open.findLastIndex((token) => token.level === 0 && startsBlock(token));
    if (at > 0) {
      this.finishBefore(at);
      this.drop(lines.slice(0, this.open[0]?.map?.[0]));
      this.listStart = null;
      this.earlierRows = [];
    } else if (source.length > GIANT_CHARS) {
      this.splitGiant(lines);
    }
  }

  private splitGiant(lines: string[]) {
    const first = this.open[0];
    if (!first?.map || first.map[1] < lines.length - 1) return;
    const [from] = first.map;
    if (first.type === "table_open") {
      const header = `${lines.slice(from, from + 2).join("\n")}\n`;
      if (lines.length - from > 4) this.cut(this.lengthOf(lines.slice(0, -2)), header);
    } else if (first.type.endsWith("list_open")) {
      const items = this.open.filter(
        (token) => token.type === "list_item_open" && token.level === 1,
      );
      const line = items.at(-2)?.map?.[0] ?? 0;
      const next = Number(first.attrGet("start") ?? 1) + items.length - 2;
      if (items.length > 2) this.cut(this.lengthOf(lines.slice(0, line)), "", next);
    } else if (first.type === "paragraph_open") {
      const sentence = /^[\s\S]*(?:[.!?]\s|。|\n)(?=\p{L})/u.exec(this.tail)?.[0].length ?? 0;
      const word = /^[\s\S]*(?:\s|\p{Lo})(?=\p{L})/u.exec(this.tail)?.[0].length ?? 0;
      const at = sentence > GIANT_CHARS / 2 ? sentence : word;
      if (at > GIANT_CHARS / 2) this.cut(at, "");
    }
  }

  private cut(at: number, header: string, listStart: number | null = null) {
    this.context.isOpen = false;
    const tokens = this.parse(this.tail.slice(0, at));
    if (header) this.earlierRows = this.earlierRows.concat(rowsIn(tokens).slice(1));
    else this.finished.push(tokens);
    this.context.isOpen = true;
    this.tail = header + this.tail.slice(at);
    this.listStart = listStart;
    this.open = this.parse(this.tail);
  }

  private drop(lines: string[]) {
    this.tail = this.tail.slice(this.lengthOf(lines));
  }

  private lengthOf(lines: string[]) {
    return lines.reduce((sum, line) => sum + line.length + 1, 0);
  }

  private parse(source: string) {
    const tokens = parse(source, this.context);
    this.hasDefinitions ||= Object.keys(this.context.references ?? {}).length > 0;
    const first = tokens[0];
    if (first?.type === "table_open") first.meta = { earlierRows: this.earlierRows };
    if (this.listStart && first?.type === "ordered_list_open")
      first.attrSet("start", this.listStart);
    return tokens;
  }
}

function rowsIn(tokens: Token[]) {
  const starts = tokens.flatMap((token, at) => (token.type === "tr_open" ? at : []));
  const end = tokens.findLastIndex((token) => token.type === "tr_close") + 1;
  return starts.map((start, row) => tokens.slice(start, starts[row + 1] ?? end));
}
