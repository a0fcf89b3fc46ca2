import type { FileView } from "../protocol";
import type { Pane } from "../store";
import { KernelTable } from "./KernelTable";

/** A CSV file's rows, its note, and the controls, among which is a download. */
export function TableFile({ pane, file }: { pane: Pane; file: FileView }) {
  const { digest, name, table } = file;
  const source = { in: "file", digest } as const;
  return table && <KernelTable first={table} {...{ pane, source, name }} />;
}
