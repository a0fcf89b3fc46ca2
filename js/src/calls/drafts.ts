// What people have put on cards and in prompt boxes. It outlives them, and unsent text the page too.
import { type Signal, signal } from "@preact/signals";

export interface Draft {
  /** A prompt, or else the reason or the response once it differs from what the kernel has. */
  text?: string;
  /** The changed fields' texts by name. It is there while the card is in its editing mode. */
  edits?: Record<string, string>;
  always?: boolean;
  asJson?: boolean;
  /** The revision of the call at which all this went to the kernel. */
  sentAt?: number;
}

/** What was typed and has gone nowhere yet, as lines. */
export function unsent({ text = "", edits = {}, sentAt }: Draft): string[] {
  if (sentAt !== undefined) return [];
  const changes = Object.entries(edits).map((pair) => pair.join(": "));
  return text.trim() ? [...changes, text] : changes;
}

/** One widget's drafts, by the names of their calls or boxes. The tab's session storage has the unsent ones. */
export class Drafts {
  private readonly byName = new Map<string, Signal<Draft>>();

  constructor(private readonly widget: string) {}

  of(name: string): Signal<Draft> {
    const draft = this.byName.get(name) ?? signal(this.stored(name));
    this.byName.set(name, draft);
    return draft;
  }

  set(name: string, draft: Draft) {
    this.of(name).value = draft;
    try {
      if (unsent(draft).length === 0) sessionStorage.removeItem(this.keyOf(name));
      else sessionStorage.setItem(this.keyOf(name), JSON.stringify(draft));
    } catch {
      // A sandboxed frame has no storage, so there a draft lasts as long as the page.
    }
  }

  private stored(name: string): Draft {
    try {
      return JSON.parse(sessionStorage.getItem(this.keyOf(name)) ?? "{}");
    } catch {
      return {};
    }
  }

  private keyOf(name: string) {
    return `${this.widget}/${name}`;
  }
}
