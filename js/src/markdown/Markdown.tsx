import type { Token } from "markdown-it";
import type { ComponentChild } from "preact";
import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import { soon } from "../ui/later";
import { Blocks } from "./blocks";
import { nodesOf } from "./nodes";

/** Finished blocks are grouped, and a group out of sight is not laid out at first. */
const GROUP_PX = 1000;
const LAID_OUT_GROUPS = 60;
/** Parsing takes about a third of the time that drawing does, and a long task is 50 ms. */
const PARSING_MS = 5;
const MOST_SLICES = 4;

/** A guess, which stands in until the blocks have been seen. */
function heightOf(tokens: Token[]) {
  const blocks = tokens.filter((token) => token.level === 0 && token.map);
  const lines = (blocks.at(-1)?.map?.[1] ?? 0) - (blocks[0]?.map?.[0] ?? 0);
  const characters = tokens.reduce((sum, token) => sum + token.content.length, 0);
  return Math.round(lines * 20 + characters / 6);
}

/** One group at a time, so that the scrollbar becomes exact without a long task. */
function layOutLater(group: number) {
  return (element: HTMLElement | null) => {
    if (element && group < LAID_OUT_GROUPS)
      setTimeout(() => element.classList.remove("skipped"), 100 + 30 * group);
  };
}

/** Finished blocks keep their nodes, which Preact then skips. */
class Drawing {
  private readonly blocks = new Blocks();
  private epoch = 0;
  private drawn = 0;
  private groups: ComponentChild[] = [];
  private recent: ComponentChild[] = [];
  private recentPx = 0;

  /** False if there is more to read, in another task. */
  catchUp(text: string, done: boolean, isCut?: boolean) {
    const deadline = performance.now() + PARSING_MS;
    for (let slices = 0; slices < MOST_SLICES; slices++) {
      if (this.blocks.advance(text, done, isCut)) return true;
      if (performance.now() > deadline) break;
    }
    return false;
  }

  nodes(isOpen: boolean): ComponentChild[] {
    const { finished, open, epoch } = this.blocks;
    if (epoch !== this.epoch) {
      Object.assign(this, { epoch, drawn: 0, groups: [], recent: [], recentPx: 0 });
    }
    for (const tokens of finished.slice(this.drawn)) {
      this.recent.push(...nodesOf(tokens));
      this.recentPx += heightOf(tokens);
      if (this.recentPx < GROUP_PX) continue;
      const style = { containIntrinsicBlockSize: `auto ${this.recentPx}px` };
      this.groups.push(
        <div class="skipped" style={style} ref={layOutLater(this.groups.length)}>
          {this.recent}
        </div>,
      );
      Object.assign(this, { recent: [], recentPx: 0 });
    }
    this.drawn = finished.length;
    return [...this.groups, <div>{[...this.recent, ...nodesOf(open, isOpen)]}</div>];
  }
}

/** Builds the parser ahead of the first reply, which would otherwise wait for that. */
export function warmUp() {
  const drawing = new Drawing();
  drawing.catchUp("# A\n\n- **b** `c` *d*\n\n| e |\n|---|\n| f |\n\n```\ng\n```\n\nh", false);
  drawing.nodes(true);
}

interface Props {
  text: string;
  done: boolean;
  /** The text was stopped or broke off, so what it left open is closed. */
  isCut?: boolean;
}

export function Markdown({ text, done, isCut }: Props) {
  const drawing = useMemo(() => new Drawing(), []);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const isCaughtUp = drawing.catchUp(text, done, isCut);
  useLayoutEffect(() => (isCaughtUp ? undefined : soon(() => redraw())));
  return <div class="prose">{drawing.nodes(!done || !isCaughtUp)}</div>;
}
