import { useLayoutEffect, useRef } from "preact/hooks";
import { useEnhancement } from "../ui/chunks";

/** Shows its source until the renderer has arrived, and if that is not valid TeX. */
export function Formula({ source, isDisplay }: { source: string; isDisplay: boolean }) {
  const ref = useRef<HTMLSpanElement>(null);
  const showSource = () => ref.current?.replaceChildren(source);
  function typeset({ draw }: typeof import("../chunks/math")) {
    try {
      if (ref.current) draw(source, ref.current, isDisplay);
    } catch {
      showSource();
    }
  }
  useLayoutEffect(showSource, [source, isDisplay]);
  useEnhancement("math", typeset, [source, isDisplay], { isQuick: true });
  return <span ref={ref} dir="ltr" class={isDisplay ? "formula display" : "formula"} />;
}
