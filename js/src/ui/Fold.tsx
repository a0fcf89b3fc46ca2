import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

interface Props {
  class: string;
  summary: ComponentChildren;
  /** Called only while open, so that a closed row costs nothing. */
  children: () => ComponentChildren;
}

export function Fold({ class: name, summary, children }: Props) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class={`fold ${name}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {summary}
        <Icon name="chevron" />
      </summary>
      {isOpen && <div class="fold-body">{children()}</div>}
    </details>
  );
}
