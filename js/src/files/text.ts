import { useView } from "../chat/view";
import type { FileView } from "../protocol";
import { useQuery } from "../ui/requests";

/** The text in a file's first `size` bytes, less a character that those cut in two. */
export function useText(file: FileView, size: number) {
  const { bytes } = useView().store;
  const read = async () =>
    new TextDecoder().decode(await bytes.piece(file, 0, size), { stream: true });
  return useQuery(read, [file.digest]);
}
