import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

const NEAR_PX = 40;
const FOOTER_PX = 64;
const MARGIN_PX = 10;

/** How far to scroll so that what was opened shows, while the control that opened it still does. */
function shortfall(box: Element, opener: Element) {
  const frame = box.getBoundingClientRect();
  const end = opener.closest("details, .turn")?.getBoundingClientRect().bottom ?? 0;
  const room = opener.getBoundingClientRect().top - frame.top;
  return Math.max(0, Math.min(end - frame.bottom + MARGIN_PX, room - MARGIN_PX));
}

/** Keeps a scroller at its end until the reader scrolls up. It never moves the notebook. */
export function useFollowing(waits: boolean) {
  const isWaiting = useRef(waits);
  isWaiting.current = waits;
  const scroller = useRef<HTMLDivElement>(null);
  const [isAway, setAway] = useState(false);
  const control = useMemo(() => {
    let isFollowing = true;
    let top = 0;
    let opener: Element | null = null;
    let card: Element | null = null;
    const gap = (box: Element) => box.scrollHeight - box.scrollTop - box.clientHeight;
    const hasMoreBelow = (box: Element) =>
      !isFollowing && gap(box) > (isWaiting.current ? FOOTER_PX : NEAR_PX);
    /** A tall card opens at its top, or its buttons would show and its arguments would not. */
    function stopAtNewCard(box: Element) {
      if (card || !isWaiting.current) return;
      card = box.querySelector(".card");
      const hidden = card ? box.getBoundingClientRect().top - card.getBoundingClientRect().top : 0;
      if (hidden <= 0) return;
      box.scrollTop -= hidden + MARGIN_PX;
      isFollowing = false;
    }
    function keepUp() {
      const box = scroller.current;
      if (!box) return;
      if (opener && !isFollowing) box.scrollTop += shortfall(box, opener);
      if (card && !card.isConnected) [card, isFollowing] = [null, isFollowing || !opener];
      if (isFollowing) {
        box.scrollTop = box.scrollHeight;
        stopAtNewCard(box);
      } else isFollowing = gap(box) <= 1 && !opener;
      top = box.scrollTop;
      setAway(hasMoreBelow(box));
    }
    return {
      keepUp,
      /** A new turn is followed, unless the reader has scrolled away. */
      resume() {
        isFollowing ||= opener !== null;
        opener = null;
      },
      follow() {
        isFollowing = true;
        opener = null;
        keepUp();
      },
      /** What the reader has just opened should stay where they look. */
      letGo(control: Element | null) {
        opener = control;
        isFollowing = false;
      },
      onScroll() {
        const box = scroller.current;
        if (!box || box.scrollTop === top) return;
        opener = null;
        isFollowing = box.scrollTop < top ? gap(box) <= 1 : isFollowing || gap(box) < NEAR_PX;
        top = box.scrollTop;
        setAway(hasMoreBelow(box));
      },
    };
  }, []);
  useLayoutEffect(() => {
    const box = scroller.current;
    const observer = new ResizeObserver(control.keepUp);
    for (const element of [box, box?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { scroller, isAway, ...control };
}
