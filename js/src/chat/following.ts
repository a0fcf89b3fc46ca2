import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

const NEAR_PX = 40;

/** Keeps a scroller at its end until the reader scrolls up. It never moves the notebook. */
export function useFollowing() {
  const scroller = useRef<HTMLDivElement>(null);
  const [isAway, setAway] = useState(false);
  const control = useMemo(() => {
    let isFollowing = true;
    let top = 0;
    const gap = (box: Element) => box.scrollHeight - box.scrollTop - box.clientHeight;
    function keepUp() {
      const box = scroller.current;
      if (!box) return;
      if (isFollowing) box.scrollTop = box.scrollHeight;
      else isFollowing = gap(box) <= 1;
      top = box.scrollTop;
      setAway(!isFollowing && gap(box) > NEAR_PX);
    }
    return {
      keepUp,
      follow() {
        isFollowing = true;
        keepUp();
      },
      /** What the reader has just opened should stay where they look. */
      letGo() {
        isFollowing = false;
      },
      onScroll() {
        const box = scroller.current;
        if (!box || box.scrollTop === top) return;
        isFollowing = box.scrollTop < top ? gap(box) <= 1 : isFollowing || gap(box) < NEAR_PX;
        top = box.scrollTop;
        setAway(!isFollowing && gap(box) > NEAR_PX);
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
