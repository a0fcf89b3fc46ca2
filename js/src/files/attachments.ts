// The files of the prompt that is being written. The kernel holds each one under its `key`.
import { type Signal, signal } from "@preact/signals";
import type { FileView } from "../protocol";
import { randomKey } from "../random-key";
import type { Store } from "../store";
import { importChunk } from "../ui/chunks";

export interface Attachment {
  key: string;
  name: string;
  size: number;
  /** Null until the kernel has taken it. */
  file: Signal<FileView | null>;
  /** The share of it that has arrived there. */
  progress: Signal<number>;
  /** Settles once the kernel has taken it or refused it, or it has been removed. */
  ready?: Promise<void>;
  /** Its place in the turn that is being revised, if it comes from there. */
  place?: number;
}

function attachment(name: string, size: number, file: FileView | null = null): Attachment {
  const key = randomKey();
  return { key, name, size, file: signal(file), progress: signal(0) };
}

/** The files in one prompt box. */
export class Attachments {
  readonly all = signal<Attachment[]>([]);
  /** Why files were refused. Typing does not clear it, or it could go unread. */
  readonly problem = signal("");
  /** Those of the draft that a revision has taken the place of. */
  private setAside: Attachment[] = [];

  constructor(readonly store: Store) {}

  /** A string is a variable's name. One that is refused leaves the draft, and says why. */
  add(sources: Iterable<File | string>) {
    this.problem.value = "";
    for (const source of sources) {
      const item =
        typeof source === "string" ? attachment(source, 0) : attachment(source.name, source.size);
      this.all.value = [...this.all.value, item];
      item.ready = importChunk<typeof import("../chunks/attach")>(this.store, "attach")
        .then(({ take }) => take(this, item, source))
        .catch(({ message }: Error) => {
          if (!this.has(item)) return;
          this.remove([item]);
          this.problem.value = `${this.problem.value}\n${message}`.trim();
          throw new Error("Nothing was sent, as a file was refused. Your draft is kept.");
        });
      item.ready.catch(() => {});
    }
  }

  /** Files that the kernel holds already, each under its key. */
  adopt(keys: string[], files: FileView[]) {
    const items = files.map((file, at) => ({
      ...attachment(file.name, file.size, file),
      key: keys[at] ?? "",
      ready: Promise.resolve(),
    }));
    this.all.value = [...this.all.value, ...items];
  }

  has(item: Attachment) {
    return [...this.all.peek(), ...this.setAside].includes(item);
  }

  remove(items: Attachment[]) {
    this.all.value = this.all.peek().filter((item) => !items.includes(item));
    this.setAside = this.setAside.filter((item) => !items.includes(item));
    for (const { key, ready } of items) {
      const discard = () => this.store.request({ type: "discard", keys: [key] }).catch(() => {});
      ready?.then(discard, discard);
    }
  }

  clear() {
    this.remove([...this.all.peek(), ...this.setAside]);
  }

  /** The draft's files once all have arrived. It throws if one is refused. */
  async whenReady() {
    const items = this.all.peek();
    this.problem.value = "";
    await Promise.all(items.map((item) => item.ready));
    return items.filter((item) => this.has(item));
  }

  revise(files: FileView[]) {
    this.setAside = this.all.peek();
    this.all.value = files.map((file, place) => ({
      ...attachment(file.name, file.size, file),
      place,
    }));
  }

  /** What was set aside comes back, before what has been attached since. */
  stopRevising() {
    const added = this.all.peek().filter((item) => item.ready);
    [this.all.value, this.setAside] = [[...this.setAside, ...added], []];
  }
}
