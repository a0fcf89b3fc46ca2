import { useLayoutEffect, useRef } from "preact/hooks";
import { useView } from "../chat/view";
import type { FileView } from "../protocol";
import { fileSize } from "../ui/format";
import { Icon, IconButton } from "../ui/Icon";
import type { Attachment } from "./attachments";
import { Label } from "./Files";
import { Picture } from "./Picture";
import { useText } from "./text";

const EXCERPT_BYTES = 1000;
const EXCERPT_LINES = 3;

/** The draft's attachments, each with a preview. */
export function Tray() {
  const items = useView().attachments.all.value;
  const list = useRef<HTMLUListElement>(null);
  // The newest one stays in view while its preview fills in.
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => list.current?.scrollTo(0, list.current.scrollHeight));
    if (list.current?.lastElementChild) observer.observe(list.current.lastElementChild);
    return () => observer.disconnect();
  }, [items.at(-1)]);
  return (
    <ul ref={list} class="tray" aria-label="Attachments">
      {items.map((item) => (
        <Item key={item.key} item={item} />
      ))}
    </ul>
  );
}

function Item({ item }: { item: Attachment }) {
  const view = useView();
  const file = item.file.value;
  const isLeaving = file !== null && view.sending.value !== null;
  function remove() {
    view.attachments.remove([item]);
    view.refusal.value = null;
    view.focusBox();
  }
  return (
    <li class="file">
      {file ? <Preview file={file} /> : <Arriving item={item} />}
      <IconButton
        icon="close"
        label={`Remove ${file?.name ?? item.name}`}
        onClick={remove}
        disabled={isLeaving}
      />
      {file?.isText && <Excerpt file={file} />}
    </li>
  );
}

function Arriving({ item: { name, size, progress } }: { item: Attachment }) {
  return (
    <>
      <Icon name="spinner" />
      <div class="file-label">
        <span>{name}</span>
        <p class="label">
          {size
            ? `${Math.min(99, Math.round(progress.value * 100))}% of ${fileSize(size)}`
            : "Reading"}
        </p>
      </div>
    </>
  );
}

function Preview({ file }: { file: FileView }) {
  const view = useView();
  function open() {
    view.viewing.value = { file };
  }
  return (
    <>
      {file.picture ? (
        <span class="thumbnail">
          <Picture file={file} />
        </span>
      ) : (
        <Icon name="file" />
      )}
      <Label file={file} onOpen={file.picture || file.isText ? open : undefined} />
    </>
  );
}

function Excerpt({ file }: { file: FileView }) {
  const { value = "" } = useText(file, EXCERPT_BYTES);
  return <pre class="excerpt">{value.split(/\r\n?|\n/, EXCERPT_LINES).join("\n")}</pre>;
}
