// What belongs to one display of a widget, as opposed to the store that all of them share.
import { type Signal, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Attachments } from "../files/attachments";
import type { FileView, Head } from "../protocol";
import type { Pane, Store } from "../store";
import type { Look } from "../traits";

export type Sheet = "agents" | "fork" | "conversations" | "settings" | "export";

export class View {
  readonly draft = signal("");
  /** The turn whose prompt the draft will replace. */
  readonly revising = signal<number | null>(null);
  /** A prompt that the kernel has not taken yet. */
  readonly sending = signal<string | null>(null);
  readonly refusal = signal<string | null>(null);
  readonly attachments: Attachments;
  /** The file that is enlarged. It has no pane until it has been sent. */
  readonly viewing = signal<{ file: FileView; pane?: Pane } | null>(null);
  readonly sheet = signal<Sheet | null>(null);
  /** The turn that a search has found, to scroll to. */
  readonly sought = signal<{ index: number } | null>(null);
  readonly isPresenting = signal(false);
  /** Counts the reader's own actions, after which the transcript follows again. */
  readonly actions = signal(0);
  /** When Stop was last pressed, and whether by a key. Typing forgets it. */
  stopped: { at: number; byKey: boolean } | null = null;
  private setAside = "";
  private unrevised = "";

  constructor(
    readonly store: Store,
    readonly look: Signal<Look>,
    readonly root: ShadowRoot,
  ) {
    this.attachments = new Attachments(store);
  }

  get box() {
    return this.root.querySelector<HTMLTextAreaElement>(".composer textarea");
  }

  /** A prompt that is refused returns to the box, and its files stay there until it is taken. */
  async send(text: string, replaces: number | null = null, hasFiles = true) {
    const panes = this.store.panes.peek().map((pane) => pane.key);
    const { attachments } = this;
    this.refusal.value = null;
    this.sending.value = text;
    this.actions.value++;
    try {
      const files = hasFiles ? await attachments.whenReady() : [];
      const kept = files.flatMap(({ place }) => place ?? []);
      const uploads = files.flatMap(({ key, ready }) => (ready ? key : []));
      await this.store.request({ type: "send", text, panes, replaces, kept, uploads });
      attachments.remove(files);
      this.stopRevising();
    } catch (error) {
      this.draft.value = [text, this.draft.peek()].filter(Boolean).join("\n");
      this.refusal.value = (error as Error).message;
    }
    this.sending.value = null;
  }

  /** What was in the box comes back afterwards. */
  revise({ index, prompt, attachments }: Head) {
    [this.setAside, this.draft.value, this.revising.value] = [this.draft.value, prompt, index];
    this.attachments.revise(attachments);
    this.unrevised = prompt;
    this.focusNext();
  }

  stopRevising() {
    if (this.revising.value === null) return;
    this.attachments.stopRevising();
    const typedSince = this.sending.value === null ? "" : this.draft.value;
    [this.draft.value, this.revising.value] = [this.setAside + typedSince, null];
  }

  /** For a change of conversation: a changed prompt stays in the box, after what was set aside. */
  leaveRevising() {
    if (this.revising.value === null) return;
    this.attachments.stopRevising();
    const changed = this.draft.value === this.unrevised ? "" : this.draft.value;
    this.draft.value = [this.setAside, changed].filter(Boolean).join("\n");
    this.revising.value = null;
  }

  /** For buttons with no place of their own to show an error. */
  attempt(request: Promise<unknown>) {
    this.refusal.value = null;
    request.catch((error: Error) => {
      this.refusal.value = error.message;
    });
  }

  /** The next waiting card, or else the prompt box. Never a button, which a held key would press. */
  focusNext() {
    (this.root.querySelector<HTMLElement>(".card") ?? this.box)?.focus({ preventScroll: true });
  }

  focusBox() {
    this.box?.focus({ preventScroll: true });
  }
}

export const ViewContext = createContext<View>(undefined as never);

export function useView() {
  return useContext(ViewContext);
}

/** The second click of a double click may land on a button that has only just appeared. */
export function once(action: (event: MouseEvent) => void) {
  return (event: MouseEvent) => event.detail > 1 || action(event);
}
