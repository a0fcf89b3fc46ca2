import type { Token } from "markdown-it";
import type { ComponentChildren } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { ViewportContext } from "../chat/viewport";
import { addChore, burstEnd } from "../ui/chores";
import { count, WIDE } from "./patterns";

/** So much of an answer is laid out ahead, which makes the scrollbar exact. The rest is on sight. */
const LAID_OUT_PX = 60_000;

/** A guess in pixels, which stands in until the blocks have been laid out. */
export function heightOf(tokens: Token[]) {
  const blocks = tokens.filter((token) => token.level === 0 && token.map);
  const lines = (blocks.at(-1)?.map?.[1] ?? 0) - (blocks[0]?.map?.[0] ?? 0);
  // Not the source, which may be mostly addresses.
  const text = tokens.flatMap(({ children }) => children?.map(({ content }) => content)).join("");
  return Math.round(
    blocks.length * 10 + Math.max(lines * 20, (text.length + count(WIDE, text)) / 5),
  );
}

interface Props {
  children: ComponentChildren;
  /** Where it begins and ends in the answer, by `heightOf`. One that still grows has no end. */
  top: number;
  bottom?: number;
  /** More than a screen of the answer follows it. */
  isPassed?: boolean;
}

/** Consecutive blocks of an answer. If a burst has passed them, they are laid out afterwards. */
export function Group({ children, top, bottom, isPassed }: Props) {
  const viewport = useContext(ViewportContext);
  const ref = useRef<HTMLDivElement>(null);
  const isSettled = useRef(false);
  const isFull = bottom !== undefined;

  function settle(element: HTMLElement) {
    const name = top > LAID_OUT_PX ? "skipped" : "";
    isSettled.current = true;
    if (name !== element.className) viewport.keepPlace(element, () => (element.className = name));
  }

  useLayoutEffect(() => {
    const element = ref.current;
    if (!element || isSettled.current) return;
    element.className = isPassed ? "skipped passed" : "";
    // From then on it can be found and read aloud, even while its layout still waits.
    if (isPassed) burstEnd().then(() => element.classList.remove("passed"));
    return isFull ? addChore(() => settle(element)) : undefined;
  }, [isFull, isPassed]);
  const style = isFull ? { containIntrinsicBlockSize: `auto ${bottom - top}px` } : undefined;
  return (
    <div ref={ref} style={style}>
      {children}
    </div>
  );
}
