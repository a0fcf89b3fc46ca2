import type { ComponentChildren, VNode } from "preact";
import { Icon } from "../ui/Icon";
import { type Choice, inside } from "./Bar";

const textOf = (node: VNode): string =>
  node.props ? inside(node).map(textOf).join("") : `${node}`;

/** The properties of a `th` that sorts. Each click goes on: up, down, and as the rows came. */
export function heading(
  choice: Choice,
  choose: (choice: Choice) => void,
  column: number,
  content: ComponentChildren,
) {
  const descending = choice.sort?.column === column ? choice.sort.descending : undefined;
  const sort = descending ? null : { column, descending: descending === false };
  const direction = descending ? "descending" : "ascending";
  const name = textOf(<span>{content}</span>) || "this column";
  return {
    "aria-sort": descending === undefined ? undefined : direction,
    onClick: (event: Event) =>
      (event.target as Element).closest("a") || choose({ ...choice, sort, start: 0 }),
    children: [
      content,
      <button type="button" class="sort" aria-label={`Sort by ${name}`}>
        <Icon name={descending ? "down" : "up"} />
      </button>,
    ],
  } as const;
}
