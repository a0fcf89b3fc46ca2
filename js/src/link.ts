// The page's end of the comm: numbered patches in, requests with ids out.
import { signal } from "@preact/signals";
import { COMMANDS, type Message, type Patch, type Request, type StatePatch } from "./protocol";
import { randomKey } from "./random-key";

const SILENCE_MS = 1000;
/** A sync waits in line behind a busy cell, so more of them would only pile up. */
const SYNC_PATIENCE_MS = 10_000;
const QUEUED_MS = 500;

interface Outstanding {
  request: Request;
  /** It is a command that should have been answered by now. */
  isLate?: boolean;
  resolve(value: unknown): void;
  reject(error: Error): void;
}

export interface Receiver {
  apply(patches: StatePatch[]): void;
  /** Whether more is sure to come. */
  isBusy(): boolean;
}

/** The connection to one widget in the kernel. It asks again for whatever is lost. */
export class Link {
  /** The kernel has not taken a request yet, most likely because a cell is running. */
  readonly isQueued = signal(false);
  /** The comm has closed, as it does when the kernel restarts. */
  readonly isGone = signal(false);
  /** The kernel has answered this page at least once. */
  readonly isAlive = signal(false);
  private position: number | null = null;
  private partial = "";
  private heardAt = 0;
  private syncedAt: number | null = null;
  private timer: number | undefined;
  private readonly outstanding = new Map<string, Outstanding>();
  private readonly prefix = randomKey();
  private count = 0;

  constructor(
    private readonly post: (content: object) => void,
    private readonly receiver: Receiver,
  ) {}

  start(snapshot: Message | null) {
    if (snapshot) this.take(snapshot);
    this.sync();
  }

  close() {
    clearTimeout(this.timer);
    this.timer = Number.NaN;
  }

  receive(message: Message) {
    this.heardAt = performance.now();
    this.isAlive.value = true;
    const isGap = !this.take(message);
    // A reply that streams says nothing of whether the kernel reads what the page sends.
    this.isQueued.value = [...this.outstanding.values()].some(({ isLate }) => isLate);
    if (isGap) this.sync();
    else this.syncedAt = null;
    this.watch();
  }

  /** With no answer after `patience` milliseconds, it counts as queued. It may be infinite. */
  request<Reply = null>(request: Request, patience = QUEUED_MS): Promise<Reply> {
    const id = `${this.prefix}-${this.count++}`;
    const sentAt = performance.now();
    return new Promise((resolve, reject) => {
      this.outstanding.set(id, { request, resolve, reject });
      this.send({ ...request, id });
      this.watch();
      if (patience === Infinity) return;
      // A slow answer is no queue: only a kernel that ignores a sync too is a busy one.
      setTimeout(() => this.isSilent(id, sentAt) && this.sync(), QUEUED_MS / 2);
      setTimeout(() => {
        const waiting = this.outstanding.get(id);
        if (waiting) waiting.isLate = COMMANDS.includes(request.type);
        if (waiting?.isLate || this.isSilent(id, sentAt)) this.isQueued.value = true;
      }, patience);
    });
  }

  /** Asks for whatever follows the last number seen. */
  sync() {
    const now = performance.now();
    if (this.syncedAt !== null && now - this.syncedAt < SYNC_PATIENCE_MS) return;
    this.syncedAt = now;
    this.send({ type: "sync", after: this.position });
    this.watch();
  }

  private send(content: object) {
    try {
      this.post(content);
    } catch {
      // JupyterLab 4 throws "Cannot send", and tells a widget of a restart in no other way.
      this.close();
      this.isGone.value = true;
      for (const { reject } of this.outstanding.values()) reject(new Error("Nothing was sent."));
      this.outstanding.clear();
    }
  }

  private isSilent(id: string, since: number) {
    return this.outstanding.has(id) && this.heardAt < since;
  }

  /** False if something before the message is missing. */
  private take({ after, to, text }: Message): boolean {
    if (this.position !== null && to <= this.position) return true;
    if (after !== null && after !== this.position) return false;
    const isRestart = after === null && this.position !== null;
    this.position = to;
    this.partial = after === null ? text : this.partial + text;
    if (text.includes("\n")) {
      const lines = this.partial.split("\n");
      this.partial = lines.pop() ?? "";
      this.dispatch(lines.flatMap((line): Patch[] => JSON.parse(line)));
    }
    // Replies may have been lost. The kernel acts on each id once, so asking again is safe.
    if (isRestart) for (const [id, { request }] of this.outstanding) this.send({ ...request, id });
    return true;
  }

  private dispatch(patches: Patch[]) {
    this.receiver.apply(patches.filter((patch) => patch.op !== "reply"));
    for (const patch of patches) {
      if (patch.op !== "reply") continue;
      const asked = this.outstanding.get(patch.id);
      this.outstanding.delete(patch.id);
      if (!patch.error) asked?.resolve(patch.value);
      else asked?.reject(new Error(patch.error));
    }
  }

  /** Covers a lost last message, and hosts that hold back what a thread sends. */
  private watch() {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      const isIncomplete = this.partial !== "" || (this.isAlive.peek() && this.syncedAt !== null);
      if (!isIncomplete && this.outstanding.size === 0 && !this.receiver.isBusy()) return;
      if (performance.now() - this.heardAt >= SILENCE_MS * 0.9) this.sync();
      this.watch();
    }, SILENCE_MS);
  }
}
