import { useLayoutEffect, useRef } from "preact/hooks";
import { useChunk } from "../ui/chunks";

/** Shows its source until the renderer has arrived, and if that is not valid TeX. */
export function Formula({ source, isDisplay }: { source: string; isDisplay: boolean }) {
  const { exports: math } = useChunk<typeof import("../chunks/math")>("math");
  const ref = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    element.textContent = source;
    try {
      math?.draw(source, element, isDisplay);
    } catch {
      element.textContent = source;
    }
  }, [math, source, isDisplay]);
  return <span ref={ref} dir="ltr" class={isDisplay ? "formula display" : "formula"} />;
}
