// What every table has in the core. Its controls are a chunk, and the rows wait for nothing.
import { type ComponentChildren, toChildArray, type VNode } from "preact";
import { useState } from "preact/hooks";
import type { Sort } from "../protocol";
import { useEnhancement } from "../ui/chunks";
import { count } from "../ui/format";
import type { ControlsProps } from "./Controls";

type Chunk = typeof import("../chunks/tables");

/** Which rows the reader has asked for. */
export interface Choice {
  sort: Sort | null;
  start: number;
  size: number;
}

export const inside = (node?: VNode) => toChildArray(node?.props.children) as VNode[];

/** The reader's choice of rows, and the headings and controls by which it is made. */
export function useRowChoice(size: number) {
  const [choice, choose] = useState<Choice>({ sort: null, start: 0, size });
  const [chunk, setChunk] = useState<Chunk>();
  useEnhancement<Chunk>("tables", setChunk, []);
  const heading = (column: number, children: ComponentChildren) =>
    chunk?.heading(choice, choose, column, children) ?? { children };
  return { choice, choose, heading, Controls: chunk?.Controls };
}

/** It has its height from the start, so that nothing moves when the controls arrive. */
export function Bar({ Controls, ...props }: ControlsProps & { Controls?: Chunk["Controls"] }) {
  const { total, choice } = props;
  return (
    <div class="table-bar">
      {Controls ? (
        <Controls {...props} />
      ) : (
        total > choice.size && `The first ${choice.size} of ${count(total, "row")}`
      )}
    </div>
  );
}
