import { useState } from "preact/hooks";
import type { TableResult } from "../protocol";
import type { Pane } from "../store";
import { Scroller } from "../ui/Scroller";
import { Bar, useRowChoice } from "./Bar";
import type { Source } from "./Controls";

/** A timestamp or a UUID stays on one line. */
const SHORT_CHARS = 36;

interface Props {
  pane: Pane;
  source: Source;
  name: string;
  first: TableResult;
}

/** A table that the kernel holds. Its first rows came with the turn. */
export function KernelTable({ pane, source, name, first }: Props) {
  const { choice, choose, heading, Controls } = useRowChoice(first.rows.length);
  const [page, setPage] = useState<TableResult>();
  const { columns, rows, numeric, note, isCut } = page ?? first;
  const style = (at: number, text: string | null) =>
    `${text?.[SHORT_CHARS] ? "long" : text === null ? "null" : "short"} ${numeric[at] ? "number" : ""}`;
  return (
    <div class="table-frame data">
      <Scroller class="table">
        <table>
          <thead>
            <tr>
              {columns.map((text, at) => (
                <th key={at} class={style(at, text)} {...heading(at, text)} />
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, number) => (
              <tr key={number}>
                {row.map((cell, at) => (
                  <td key={at} class={style(at, cell)} dir={numeric[at] ? undefined : "auto"}>
                    {cell}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <Bar
        {...{ pane, name, choice, choose, isCut, setPage, Controls }}
        source={() => source}
        total={first.rows.length + first.rest}
      />
      {!rows[0] && <p class="muted">No rows.</p>}
      {note && <p class="muted">{note}</p>}
    </div>
  );
}
