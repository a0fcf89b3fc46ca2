// What belongs to one display of a widget, as opposed to the store that all of them share.
import { computed, effect, type Signal, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Attachments } from "../files/attachments";
import type { FileView, Head } from "../protocol";
import type { Pane, Store } from "../store";
import type { Look } from "../traits";

export type Sheet = "agents" | "fork" | "conversations" | "settings" | "export";

export function lines(...texts: (string | null)[]) {
  return texts.filter(Boolean).join("\n");
}

/** The state of one display of a widget: its draft, its open panel and its focus. */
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
  /** The chunks whose styles have been added to `root`. */
  readonly styled = new Set<string>();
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

  /** Keeps what is typed through a reload or a change of conversation. It returns the unmount. */
  mount() {
    const { views, drafts, panes } = this.store;
    // The lowest number that is free, so that a view finds its draft after a reload or a move.
    let number = 0;
    while (views.value.includes(number)) number++;
    views.value = [...views.value, number];
    const name = `prompt-${number}`;
    this.draft.value = drafts.of(name).value.text ?? "";
    const stopKeeping = effect(() =>
      drafts.set(name, { text: lines(this.sending.value, this.typed) }),
    );
    // A turn's number means another turn in another conversation, whoever has opened it.
    const stopWatching = computed(() => panes.value.map(({ key }) => key).join()).subscribe(() =>
      this.leaveRevising(),
    );
    return () => {
      stopKeeping();
      stopWatching();
      views.value = views.value.filter((other) => other !== number);
    };
  }

  /** The box's text. During a revision: what was set aside, and the prompt if it has changed. */
  private get typed() {
    const text = this.draft.value;
    if (this.revising.value === null) return text;
    return lines(this.setAside, text === this.unrevised ? "" : text);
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
      this.leaveRevising();
    } catch (error) {
      this.draft.value = lines(text, this.draft.peek());
      this.refusal.value = (error as Error).message;
    }
    this.sending.value = null;
  }

  /** What was in the box comes back afterwards. */
  revise({ index, prompt, attachments }: Head) {
    [this.setAside, this.unrevised] = [this.draft.value, prompt];
    [this.draft.value, this.revising.value] = [prompt, index];
    this.attachments.revise(attachments);
    this.focusNext();
  }

  /** Drops the revision. Once that is on its way, the box holds something newer, which stays. */
  stopRevising() {
    if (this.sending.value === null) this.draft.value = "";
    this.leaveRevising();
  }

  /** A changed prompt stays in the box, after what was set aside. */
  private leaveRevising() {
    if (this.revising.value === null) return;
    this.attachments.stopRevising();
    [this.draft.value, this.revising.value] = [this.typed, null];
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

  /** Call as a button is pressed. It may vanish, at once or whenever the kernel has answered. */
  keepFocus() {
    const pressed = this.root.activeElement;
    if (!pressed?.matches("button")) return;
    const observer = new MutationObserver(() => {
      const focused = this.root.activeElement;
      if (focused === pressed && pressed.matches(":enabled")) return;
      observer.disconnect();
      const hasFallen = !pressed.isConnected && document.activeElement === document.body;
      if (hasFallen || focused === pressed) this.focusNext();
    });
    observer.observe(this.root, { subtree: true, childList: true, attributeFilter: ["disabled"] });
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
