// Files' bytes on the page. Each file comes once, in pieces, and is known by its digest.
import type { Link } from "../link";
import type { FileView } from "../protocol";

/** As base64, a piece fits in what the kernel keeps for a resend. */
const PIECE_BYTES = 700_000;
/** For a piece on a slow network, which should not be taken for a busy kernel. */
export const PIECE_PATIENCE_MS = 5000;
const MOST_BYTES = 200_000_000;

export function fromBase64(text: string) {
  const chars = atob(text);
  const bytes = new Uint8Array(chars.length);
  for (let at = 0; at < chars.length; at++) bytes[at] = chars.charCodeAt(at);
  return bytes;
}

export function toBase64(blob: Blob) {
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split(",")[1] as string);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** A cache of one widget's files, and the queue for their pieces. */
export class FileBytes {
  private readonly known = new Map<string, { size: number; blob: Promise<Blob> }>();
  private line: Promise<unknown> = Promise.resolve();

  constructor(private readonly link: Link) {}

  of(file: FileView) {
    return this.known.get(file.digest)?.blob ?? this.keep(file.digest, file.size, this.fetch(file));
  }

  add(digest: string, part: BlobPart) {
    const blob = new Blob([part]);
    this.keep(digest, blob.size, Promise.resolve(blob));
  }

  clear() {
    this.known.clear();
  }

  async piece({ digest }: FileView, start: number, size: number) {
    const request = { type: "read", digest, start, size } as const;
    return fromBase64(await this.inLine(() => this.link.request(request, PIECE_PATIENCE_MS)));
  }

  /** One piece travels at a time, so that a click or a delta never waits behind many. */
  inLine<Reply = string>(request: () => Promise<Reply>) {
    const reply = this.line.then(request);
    this.line = reply.catch(() => {});
    return reply;
  }

  private async fetch(file: FileView) {
    const pieces = [];
    for (let at = 0; at < file.size; at += PIECE_BYTES) {
      pieces.push(await this.piece(file, at, PIECE_BYTES));
    }
    return new Blob(pieces);
  }

  private keep(digest: string, size: number, blob: Promise<Blob>) {
    this.known.set(digest, { size, blob });
    blob.catch(() => this.known.delete(digest));
    let total = 0;
    for (const [key, each] of [...this.known].reverse()) {
      total += each.size;
      if (total > MOST_BYTES) this.known.delete(key);
    }
    return blob;
  }
}
