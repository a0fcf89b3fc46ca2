import type { ComponentChild } from "preact";
import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import { Blocks } from "./blocks";
import { nodesOf } from "./nodes";

const TOKENS_PER_GROUP = 300;
const UNBOUNDED_CHARS = 60_000;

/** Finished blocks keep their nodes, which Preact then skips. */
class Drawing {
  readonly blocks = new Blocks();
  private epoch = 0;
  private drawn = 0;
  private groups: ComponentChild[] = [];
  private recent: ComponentChild[] = [];
  private recentTokens = 0;

  nodes(isOpen: boolean): ComponentChild[] {
    const { finished, open, epoch } = this.blocks;
    if (epoch !== this.epoch) {
      Object.assign(this, { epoch, drawn: 0, groups: [], recent: [], recentTokens: 0 });
    }
    for (const tokens of finished.slice(this.drawn)) {
      this.recent.push(...nodesOf(tokens));
      this.recentTokens += tokens.length + (tokens[1]?.content.length ?? 0) / 20;
    }
    this.drawn = finished.length;
    if (this.recentTokens > TOKENS_PER_GROUP) {
      this.groups.push(<div class="closed">{this.recent}</div>);
      Object.assign(this, { recent: [], recentTokens: 0 });
    }
    return [...this.groups, <div>{[...this.recent, ...nodesOf(open, isOpen)]}</div>];
  }
}

/** Unlike a timer, a message is not slowed down when the tab is hidden. */
function soon(work: () => void) {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    work();
  };
  port2.postMessage(null);
  return () => port1.close();
}

export function Markdown({ text, done }: { text: string; done: boolean }) {
  const drawing = useMemo(() => new Drawing(), []);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const isCaughtUp = drawing.blocks.advance(text, done);
  useLayoutEffect(() => (isCaughtUp ? undefined : soon(() => redraw())));
  return (
    <div class={text.length > UNBOUNDED_CHARS ? "prose long" : "prose"}>
      {drawing.nodes(!done || !isCaughtUp)}
    </div>
  );
}
