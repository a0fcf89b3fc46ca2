// Brings an attachment to the kernel.
import type { FileView } from "../protocol";
import type { Attachment, Attachments } from "./attachments";
import { PIECE_PATIENCE_MS, toBase64 } from "./bytes";

/** A megabyte as base64. Databricks drops a message of over five. */
const PIECE_BYTES = 750_000;

export async function take(draft: Attachments, item: Attachment, source: File | string) {
  item.file.value =
    typeof source === "string"
      ? await draft.store.request<FileView>({ type: "attach", key: item.key, name: source })
      : await upload(draft, item, source);
  item.size = item.file.value?.size ?? 0;
}

/** The last offer of each draft. One that is refused must not count against the next. */
const offers = new WeakMap<Attachments, Promise<unknown>>();
const counted = new WeakSet<Attachment>();

function offer(draft: Attachments, item: Attachment) {
  const { name, size } = item;
  const answer = (offers.get(draft) ?? Promise.resolve()).then(async () => {
    const others = draft.all.peek().filter((other) => other.file.peek() || counted.has(other));
    const total = others.reduce((sum, other) => sum + other.size, size);
    await draft.store.request({ type: "offer", name, size, total });
    counted.add(item);
  });
  offers.set(
    draft,
    answer.catch(() => {}),
  );
  return answer;
}

/** Null if it was removed on the way. */
async function upload(draft: Attachments, item: Attachment, source: File) {
  const { link, bytes } = draft.store;
  const { key, name, size } = item;
  await offer(draft, item);
  // A copy, since a file that changes on disk can no longer be read.
  const content = await source.arrayBuffer().catch(() => {
    throw new Error(`${name} cannot be read. If it is a folder, attach the files in it.`);
  });
  let file: FileView | null = null;
  for (let start = 0; !file && draft.has(item); start += PIECE_BYTES) {
    file = await bytes.inLine(async () => {
      const data = await toBase64(new Blob([content.slice(start, start + PIECE_BYTES)]));
      const piece = { type: "upload", key, name, size, start, data } as const;
      return link.request<FileView | null>(piece, PIECE_PATIENCE_MS);
    });
    item.progress.value = (start + PIECE_BYTES) / size;
  }
  // The kernel rewrites only text.
  if (file?.picture && file.picture.mimeType !== "image/svg+xml") bytes.add(file.digest, content);
  return file;
}
