import type { ComponentChildren } from "preact";

/** Something that may overflow, which the keyboard must then be able to scroll. */
export function Scroller(props: { class?: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari does not focus scrollers by itself.
    <div class={`scroller ${props.class ?? ""}`} tabIndex={0}>
      {props.children}
    </div>
  );
}
