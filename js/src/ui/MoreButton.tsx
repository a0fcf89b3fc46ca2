import type { ComponentChildren } from "preact";

interface Props {
  children: ComponentChildren;
  /** How much more there is. */
  detail?: string;
  class?: string;
  onClick(): void;
}

/** Shows what was left out. The transcript does not scroll away from a button of this class. */
export function MoreButton({ children, detail, class: extra = "", onClick }: Props) {
  return (
    <button type="button" class={`button more ${extra}`} onClick={onClick}>
      {children} {detail && <span class="muted">{detail}</span>}
    </button>
  );
}
