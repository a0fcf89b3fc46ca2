import type { ComponentChild } from "preact";
import { useContext, useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import { ViewportContext } from "../chat/viewport";
import { noteBurst } from "../ui/chores";
import { after } from "../ui/later";
import { Blocks } from "./blocks";
import { Group, heightOf } from "./Group";
import { nodesOf } from "./nodes";

const GROUP_PX = 300;
/** Guessed heights may be this much too large, and what is on screen must not count as passed. */
const GUESS_MARGIN = 1.5;
/** Parsing takes about a third of the time that drawing does, and a long task is 50 ms. */
const PARSING_MS = 5;
const MOST_SLICES = 4;
/** So much new text at once is a burst. */
const BURST_CHARS = 400;
/** Nobody can read a burst, and each frame takes CPU from its source. Its end waits for nothing. */
const BURST_FRAME_MS = 100;
/** What one task can draw. More than that is not left waiting. */
const MOST_WAITING_CHARS = 12_000;

/** The nodes of one growing text. Finished blocks keep theirs, which Preact then skips. */
class Drawing {
  nodes: ComponentChild[] = [];
  private readonly blocks = new Blocks();
  private nextFrameAt = 0;
  private epoch = 0;
  private drawn = 0;
  /** The full groups: those that are a screen away from the end, and the others. */
  private passed: ComponentChild[] = [];
  private near: { top: number; bottom: number; children: ComponentChild[] }[] = [];
  private growing = emptyGroup(0);

  /** Brings `nodes` up to date. If it has to be called again, it says in how many milliseconds. */
  update({ text, done, isCut }: Props, screenPx: number): number | null {
    const now = performance.now();
    const unread = text.length - this.blocks.read;
    const isBurst = unread > BURST_CHARS;
    if (isBurst) noteBurst();
    const mayWait = isBurst && !done && unread < MOST_WAITING_CHARS;
    if (mayWait && now < this.nextFrameAt) return this.nextFrameAt - now;
    let isCaughtUp = false;
    for (let slices = 0; slices < MOST_SLICES && !isCaughtUp; slices++) {
      isCaughtUp = this.blocks.advance(text, done, isCut);
      if (performance.now() > now + PARSING_MS) break;
    }
    this.nextFrameAt = isBurst && isCaughtUp ? now + BURST_FRAME_MS : 0;
    this.nodes = this.draw(!done || !isCaughtUp, screenPx);
    return isCaughtUp ? null : 0;
  }

  private draw(isOpen: boolean, screenPx: number): ComponentChild[] {
    const { finished, open, epoch } = this.blocks;
    if (epoch !== this.epoch) {
      Object.assign(this, { epoch, drawn: 0, passed: [], near: [], growing: emptyGroup(0) });
    }
    for (const block of finished.slice(this.drawn)) {
      const { growing } = this;
      growing.children.push(...nodesOf(block));
      growing.bottom += heightOf(block);
      if (growing.bottom - growing.top < GROUP_PX) continue;
      this.near.push(growing);
      this.growing = emptyGroup(growing.bottom);
    }
    this.drawn = finished.length;
    const { top, bottom, children } = this.growing;
    const screenTop = bottom + heightOf(open) - screenPx * GUESS_MARGIN;
    const newlyPassed = this.near.findLastIndex((group) => group.bottom < screenTop) + 1;
    for (const group of this.near.splice(0, newlyPassed)) {
      this.passed.push(<Group {...group} isPassed />);
    }
    return [
      ...this.passed,
      ...this.near.map((group) => <Group {...group} />),
      <Group top={top}>{[...children, ...nodesOf(open, isOpen)]}</Group>,
    ];
  }
}

function emptyGroup(top: number) {
  return { top, bottom: top, children: [] as ComponentChild[] };
}

interface Props {
  text: string;
  done: boolean;
  /** The text was stopped or broke off, so what it left open is closed. */
  isCut?: boolean;
}

export function Markdown(props: Props) {
  const { heightPx } = useContext(ViewportContext);
  const drawing = useMemo(() => new Drawing(), []);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const delay = drawing.update(props, heightPx);
  useLayoutEffect(() => (delay === null ? undefined : after(delay, () => redraw())));
  return <div class="prose">{drawing.nodes}</div>;
}
