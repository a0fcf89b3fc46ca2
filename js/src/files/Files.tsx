import type { FileView } from "../protocol";
import type { Pane } from "../store";

export function Files({ files }: { pane: Pane; files: FileView[] }) {
  return <>{files.map((file) => file.name).join(", ")}</>;
}
