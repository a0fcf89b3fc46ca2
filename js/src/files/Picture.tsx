import { useLayoutEffect, useState } from "preact/hooks";
import { useView } from "../chat/view";
import type { FileView, PictureView } from "../protocol";
import { toBase64 } from "./bytes";

const SVG = "image/svg+xml";

/**
 * An SVG that is drawn as an image runs and fetches nothing, but one that is opened in a tab does.
 * So it goes inside an SVG of ours, where it is an image in a tab too.
 */
async function harmless(blob: Blob, { mimeType, width, height }: PictureView) {
  const content =
    mimeType === SVG
      ? `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}"><image width="${width}" height="${height}" href="data:${SVG};base64,${await toBase64(blob)}"/></svg>`
      : blob;
  return new Blob([content], { type: mimeType });
}

interface Props {
  file: FileView;
  onError?(): void;
}

/** A file that has a `picture`. Its parent gives it its size, so nothing moves as it arrives. */
export function Picture({ file, onError }: Props) {
  const { bytes } = useView().store;
  const [url, setUrl] = useState<string>();
  useLayoutEffect(() => {
    const made = bytes
      .of(file)
      .then((blob) => harmless(blob, file.picture as PictureView))
      .then(URL.createObjectURL);
    made.then(setUrl, () => onError?.());
    return () => void made.then(URL.revokeObjectURL, () => {});
  }, [file.digest]);
  return url ? <img src={url} alt={file.name} draggable={false} onError={onError} /> : null;
}
