// The three ways to choose a file: a button, paste and drop.
import { useRef, useState } from "preact/hooks";
import { useView, type View } from "../chat/view";
import { IconButton } from "../ui/Icon";

/** JupyterLab would put the file into the notebook, and the browser would open it. */
function claim(event: Event) {
  event.preventDefault();
  event.stopPropagation();
}

export function AttachButton() {
  const view = useView();
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          view.attachments.add([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
          view.focusBox();
        }}
      />
      <IconButton
        icon="attach"
        label="Attach files"
        class="attach"
        onClick={() => input.current?.click()}
      />
    </>
  );
}

async function copiedPictures() {
  const type = "image/png";
  const items = (await navigator.clipboard.read()).filter(({ types }) => types.includes(type));
  return Promise.all(items.map(async (item) => new File([await item.getType(type)], "image.png")));
}

export function paste(event: ClipboardEvent, view: View) {
  const data = event.clipboardData;
  // WebKitGTK 2.50 leaves pictures out of the event. Other engines would ask for permission.
  if (!data?.types.length && navigator.vendor.startsWith("Apple")) {
    copiedPictures().then(
      (files) => view.attachments.add(files),
      () => {},
    );
  }
  // Excel and Word copy a picture of the selection along with its text.
  if (!data?.files.length || (data.types.includes("text/html") && data.getData("text"))) return;
  claim(event);
  view.attachments.add([...data.files]);
}

/** `handlers` are for the element that takes drops. */
export function useDrop(view: View) {
  const [isOver, setOver] = useState(false);
  function onDrag(event: DragEvent) {
    const { type, dataTransfer } = event;
    if (!dataTransfer?.types.includes("Files") || !view.box) return;
    claim(event);
    const isInside = view.root.contains(event.relatedTarget as Node | null);
    setOver(type === "dragleave" ? isInside : type !== "drop");
    if (type !== "drop") return;
    view.attachments.add([...dataTransfer.files]);
    view.sheet.value = null;
    view.focusBox();
  }
  const handlers = { onDragEnter: onDrag, onDragOver: onDrag, onDragLeave: onDrag, onDrop: onDrag };
  return { isOver, handlers };
}
