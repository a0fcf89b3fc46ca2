// What every table has in the core. Its controls are a chunk, and the rows wait for nothing.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Sort } from "../protocol";
import { useChunk } from "../ui/chunks";
import { count } from "../ui/format";
import { Icon } from "../ui/Icon";
import type { ControlsProps } from "./Controls";

/** Which rows the reader has asked for. */
export interface Choice {
  sort: Sort | null;
  start: number;
  size: number;
}

export function useChoice(size: number) {
  const [choice, choose] = useState<Choice>({ sort: null, start: 0, size });

  /** Each click goes on: ascending, descending, and as it came. */
  function heading(column: number, name: string, content: ComponentChildren) {
    const descending = choice.sort?.column === column ? choice.sort.descending : undefined;
    const sort = descending ? null : { column, descending: descending === false };
    const direction = descending ? "descending" : "ascending";
    return {
      "aria-sort": descending === undefined ? undefined : direction,
      onClick: (event: Event) =>
        (event.target as Element).closest("a") || choose({ ...choice, sort, start: 0 }),
      children: [
        content,
        <button type="button" class="sort" aria-label={`Sort by ${name || "this column"}`}>
          <Icon name={descending ? "down" : "up"} />
        </button>,
      ],
    } as const;
  }
  return { choice, choose, heading };
}

/** It has its height from the start, so that nothing moves when the controls arrive. */
export function Bar(props: ControlsProps) {
  const {
    total,
    choice: { size },
  } = props;
  const Controls = useChunk<typeof import("../chunks/tables")>("tables").exports?.default;
  return (
    <div class="table-bar">
      {Controls ? (
        <Controls {...props} />
      ) : (
        total > size && `The first ${size} of ${count(total, "row")}`
      )}
    </div>
  );
}
