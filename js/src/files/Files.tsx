import { useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { FileView } from "../protocol";
import type { Pane } from "../store";
import { TableFile } from "../tables/TableFile";
import { download } from "../ui/download";
import { fileSize } from "../ui/format";
import { Icon, IconButton } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { Picture } from "./Picture";

interface Props {
  pane: Pane;
  files: FileView[];
  /** They went with a prompt, and so are drawn small. */
  areAttached?: boolean;
}

export function Files({ pane, files, areAttached }: Props) {
  return (
    <div class={areAttached ? "files attached" : "files"}>
      {files.map((file, at) => (
        <FileRow key={at + file.digest} {...{ pane, file, areAttached }} />
      ))}
    </div>
  );
}

function FileRow({ pane, file, areAttached }: Omit<Props, "files"> & { file: FileView }) {
  const view = useView();
  const [isBroken, setBroken] = useState(false);
  const { name, picture } = file;
  function open() {
    view.viewing.value = { file, pane };
  }
  if (file.table && !areAttached) {
    return (
      <div class="file-table">
        <p class="label">{name}</p>
        <TableFile pane={pane} file={file} />
      </div>
    );
  }
  if (picture && !isBroken) {
    const style = { "--width": `${picture.width}px`, "--ratio": picture.width / picture.height };
    return (
      <div class="file-picture" style={style}>
        <button
          type="button"
          class="enlarge"
          aria-label={`Enlarge ${name}`}
          title={name}
          onClick={open}
        >
          <Picture file={file} onError={() => setBroken(true)} />
        </button>
        <DownloadButton file={file} class="quiet" />
      </div>
    );
  }
  return (
    <div class="file">
      <Icon name="file" />
      <Label file={file} onOpen={file.isText ? open : undefined} />
      {/* A table's own download keeps text as text in a spreadsheet. */}
      {file.table ? (
        <IconButton icon="expand" label={`Enlarge ${name}`} onClick={open} />
      ) : (
        <DownloadButton file={file} />
      )}
    </div>
  );
}

export function Label({ file, onOpen }: { file: FileView; onOpen?(): void }) {
  const { name } = file;
  return (
    <div class="file-label">
      {onOpen ? (
        <button type="button" aria-label={`Preview ${name}`} title={name} onClick={onOpen}>
          {name}
        </button>
      ) : (
        <span title={name}>{name}</span>
      )}
      <p class="label">{fileSize(file.size)}</p>
      {file.note && <p class="label cut">{file.note}</p>}
    </div>
  );
}

export function DownloadButton({ file, class: name }: { file: FileView; class?: string }) {
  const { bytes } = useView().store;
  const { run, isBusy, error } = useAction();
  return (
    <>
      <IconButton
        class={name}
        icon={isBusy ? "spinner" : "download"}
        label={`Download ${file.name}`}
        onClick={() => run(async () => download(file.name, await bytes.of(file)))}
      />
      <Notice text={error} />
    </>
  );
}
