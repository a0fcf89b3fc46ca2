// What every table has in the core. Its controls are a chunk, and the rows wait for nothing.
import { type ComponentChildren, toChildArray, type VNode } from "preact";
import { useState } from "preact/hooks";
import type { Sort } from "../protocol";
import { useChunk } from "../ui/chunks";
import { count } from "../ui/format";
import type { ControlsProps } from "./Controls";

/** Nobody asked for the controls, so the page does not call them queued while a cell runs. */
const PATIENCE_MS = 2 ** 31 - 1;

/** Which rows the reader has asked for. */
export interface Choice {
  sort: Sort | null;
  start: number;
  size: number;
}

export const inside = (node?: VNode) => toChildArray(node?.props.children) as VNode[];

const useControls = () =>
  useChunk<typeof import("../chunks/tables")>("tables", PATIENCE_MS).exports;

export function useChoice(size: number) {
  const [choice, choose] = useState<Choice>({ sort: null, start: 0, size });
  const controls = useControls();
  const heading = (column: number, children: ComponentChildren) =>
    controls?.heading(choice, choose, column, children) ?? { children };
  return { choice, choose, heading };
}

/** It has its height from the start, so that nothing moves when the controls arrive. */
export function Bar(props: ControlsProps) {
  const {
    total,
    choice: { size },
  } = props;
  const Controls = useControls()?.Controls;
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
