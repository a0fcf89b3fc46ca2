import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { FileView, PictureView } from "../protocol";
import type { Pane } from "../store";
import { TableFile } from "../tables/TableFile";
import { fileSize } from "../ui/format";
import { IconButton } from "../ui/Icon";
import { Pending } from "../ui/Notice";
import { Scroller } from "../ui/Scroller";
import { DownloadButton, Label } from "./Files";
import { Picture } from "./Picture";
import { useText } from "./text";

const SHOWN_BYTES = 200_000;

/** One file over the whole page. It has no `pane` until it has been sent. */
export function Viewer({ file, pane }: { file: FileView; pane?: Pane }) {
  const view = useView();
  const ref = useRef<HTMLDialogElement>(null);
  const [isActualSize, setActualSize] = useState(false);
  useLayoutEffect(() => ref.current?.showModal(), []);
  const hasRows = pane && file.table;
  const close = () => ref.current?.close();
  return (
    <dialog
      ref={ref}
      class={file.picture || hasRows ? "viewer snug" : "viewer"}
      aria-label={file.name}
      onClose={() => {
        view.viewing.value = null;
      }}
      // The first click of a double click opened it.
      onClick={({ target, detail }) => target === ref.current && detail < 2 && close()}
      // Escape closes this alone, and does not end presenting too.
      onKeyDown={(event) => event.key === "Escape" && event.stopPropagation()}
    >
      <div class="viewer-title">
        {/* The table says itself when it was cut. */}
        <Label file={hasRows ? { ...file, note: null } : file} />
        {file.picture && (
          <IconButton
            icon={isActualSize ? "shrink" : "expand"}
            label={isActualSize ? "Fit to the window" : "Actual size"}
            onClick={() => setActualSize(!isActualSize)}
          />
        )}
        {!file.table && <DownloadButton file={file} />}
        <IconButton icon="close" label="Close" onClick={close} />
      </div>
      <Scroller class="viewer-body">
        {file.picture ? (
          <Large file={file} picture={file.picture} isActualSize={isActualSize} />
        ) : hasRows ? (
          <TableFile pane={pane} file={file} />
        ) : (
          <Text file={file} />
        )}
      </Scroller>
    </dialog>
  );
}

interface LargeProps {
  file: FileView;
  picture: PictureView;
  isActualSize: boolean;
}

function Large({ file, picture: { width, height }, isActualSize }: LargeProps) {
  const style = { "--width": `${width}px`, "--ratio": width / height };
  return (
    <div class={isActualSize ? "large actual" : "large"} style={style}>
      <Picture file={file} />
    </div>
  );
}

/** HTML too is shown as its source. */
function Text({ file }: { file: FileView }) {
  const { value, error } = useText(file, SHOWN_BYTES);
  if (value === undefined) return <Pending error={error}>Reading</Pending>;
  return (
    <>
      <pre>{value}</pre>
      {file.size > SHOWN_BYTES && (
        <p class="muted">This preview ends after {fileSize(SHOWN_BYTES)}. The file goes on.</p>
      )}
    </>
  );
}
