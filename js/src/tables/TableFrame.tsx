import type { ReadonlySignal } from "@preact/signals";
import type { Token } from "markdown-it";
import { type ComponentChild, cloneElement, createContext, type VNode } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import type { Pane } from "../store";
import { Scroller } from "../ui/Scroller";
import { Bar, inside, useRowChoice } from "./Bar";

/** An answer is there to be read, so only a very long table is paged. */
const PAGE_ROWS = 100;

/** Where the kernel finds the text that is being drawn. */
export const Answer = createContext<{
  pane: Pane;
  turn: number;
  part: number;
  isDone: ReadonlySignal<boolean>;
} | null>(null);

interface Props {
  children: VNode;
  /** Rows that come before those of the element. They are drawn only when they are shown. */
  earlier?: Token[][];
  draw(tokens: Token[]): ComponentChild[];
}

/** Frames the `table` element of a Markdown table. The kernel gives the order of its rows. */
export function TableFrame({ children: table, earlier = [], draw }: Props) {
  const answer = useContext(Answer);
  const frame = useRef<HTMLDivElement>(null);
  const { choice, choose, heading, Controls } = useRowChoice(PAGE_ROWS);
  const [order, setOrder] = useState<number[]>();
  const [head, body] = inside(table);
  const later = inside(body);
  const total = earlier.length + later.length;
  const { start, size } = choice;
  const rows = Array.from({ length: Math.min(size, total - start) }, (_, at) => {
    const row = order?.[start + at] ?? start + at;
    return earlier[row] ? draw(earlier[row])[0] : later[row - earlier.length];
  });
  // Only the controls need it, so a burst's tables are not all drawn again at its end.
  const isDone = Controls && answer?.isDone.value;
  const headings = inside(inside(head)[0]).map((cell, at) =>
    isDone ? cloneElement(cell, heading(at, cell.props.children)) : cell,
  );

  function source() {
    const frames = frame.current?.closest(".prose")?.querySelectorAll(".table-frame") ?? [];
    const position = [...frames].indexOf(frame.current as Element);
    const { turn = 0, part = 0 } = answer ?? {};
    return { in: "answer", turn, part, position, rows: total } as const;
  }

  return (
    <div class="table-frame" ref={frame}>
      <Scroller class="table">
        {cloneElement(
          table,
          {},
          <thead>
            <tr>{headings}</tr>
          </thead>,
          total > 0 && <tbody>{rows}</tbody>,
        )}
      </Scroller>
      {answer && (
        <Bar
          {...{ source, choice, choose, setOrder, total, Controls }}
          pane={answer.pane}
          name="table"
          isGrowing={!isDone}
        />
      )}
    </div>
  );
}
