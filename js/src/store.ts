// What the kernel has said so far. Each part is a signal, so a delta redraws only its own text.
import { batch, computed, type Signal, signal } from "@preact/signals";
import { type Draft, Drafts } from "./calls/drafts";
import { FileBytes, fromBase64 } from "./files/bytes";
import { Link } from "./link";
import type {
  Agent,
  Head,
  PanePatch,
  PaneRequest,
  Part,
  Request,
  Shell,
  StatePatch,
  TurnView,
} from "./protocol";

/** Older turns leave the page, and come back on request. */
const MOST_TURNS = 40;

/** What can have a draft: a call, or a turn's feedback. */
type Keyed = { key: string };

/** A prompt and its reply, as the page has them. */
export class Turn {
  readonly index: number;
  readonly head: Signal<Head>;
  readonly parts: Signal<Signal<Part>[]>;

  constructor({ head, parts }: TurnView) {
    this.index = head.index;
    this.head = signal(head);
    this.parts = signal(parts.map((part) => signal(part)));
  }

  setHead(head: Head) {
    this.head.value = head;
    const parts = this.parts.peek();
    if (parts.length > head.partCount) this.parts.value = parts.slice(0, head.partCount);
  }

  setPart(index: number, part: Part) {
    const existing = this.parts.peek()[index];
    if (existing) existing.value = part;
    else this.parts.value = [...this.parts.peek(), signal(part)];
  }
}

/** One conversation on screen: its agent, and its latest turns. */
export class Pane {
  readonly agent: Signal<Agent>;
  readonly turns = signal<Turn[]>([]);
  /** The turn that runs or waits, if one does. */
  readonly open = computed(() =>
    this.turns.value.findLast(({ head }) => ["running", "interrupted"].includes(head.value.status)),
  );
  readonly status = computed(() => (this.open.value ?? this.turns.value.at(-1))?.head.value.status);
  /** How many views are scrolled back, and so need the older turns to stay. */
  readers = 0;

  constructor(
    readonly key: number,
    agent: Agent,
    private readonly link: Link,
    private readonly drafts: Drafts,
  ) {
    this.agent = signal(agent);
  }

  request<Reply = null>(request: PaneRequest) {
    return this.link.request<Reply>({ ...request, pane: this.key });
  }

  draftOf(call: Keyed) {
    return this.drafts.of(this.nameOf(call));
  }

  setDraft(call: Keyed, draft: Draft) {
    this.drafts.set(this.nameOf(call), draft);
  }

  /** Known turns keep their objects, so that what is open in them stays open. */
  replace(agent: Agent, views: TurnView[]) {
    this.agent.value = agent;
    this.turns.value = views.map((view) => {
      const turn = this.turn(view.head.index);
      for (const [index, part] of view.parts.entries()) turn?.setPart(index, part);
      turn?.setHead(view.head);
      return turn ?? new Turn(view);
    });
  }

  apply(patch: PanePatch) {
    const turns = this.turns.peek();
    switch (patch.op) {
      case "agent":
        this.agent.value = patch.agent;
        break;
      case "turn":
        this.turns.value = [...turns.slice(this.readers ? 0 : 1 - MOST_TURNS), new Turn(patch)];
        break;
      case "earlier": {
        const first = turns[0]?.index ?? 0;
        const missing = patch.turns.filter(({ head }) => head.index < first);
        const adjoins = missing.at(-1)?.head.index === first - 1;
        if (adjoins) this.turns.value = [...missing.map((view) => new Turn(view)), ...turns];
        break;
      }
      case "head":
        this.turn(patch.turn)?.setHead(patch.head);
        break;
      case "part":
        this.turn(patch.turn)?.setPart(patch.index, patch.part);
        break;
      case "append": {
        const target = this.turn(patch.turn)?.parts.peek()[patch.index];
        const part = target?.peek();
        if (target && part && "text" in part) {
          target.value = { ...part, text: part.text + patch.text, done: patch.done };
        }
      }
    }
  }

  /** A call's key is unique only in its own conversation. */
  private nameOf(call: Keyed) {
    return `${this.key}/${call.key}`;
  }

  private turn(index: number) {
    const turns = this.turns.peek();
    return turns[index - (turns[0]?.index ?? 0)];
  }
}

/** One widget's state, which all its views share. */
export class Store {
  readonly link: Link;
  readonly bytes: FileBytes;
  readonly shell = signal<Shell | null>(null);
  readonly panes = computed(() =>
    (this.shell.value?.panes ?? []).flatMap((key) => this.byKey.get(key) ?? []),
  );
  /** Changes whenever a turn begins, pauses or ends. It is empty with no turn on screen. */
  readonly statuses = computed(() => this.panes.value.map(({ status }) => status.value).join(""));
  readonly drafts: Drafts;
  /** The numbers of the widget's views on this page. */
  readonly views = signal<number[]>([]);
  /** Says that the static copy is out of date, if it is. */
  readonly copyNotice = signal<string | null>(null);
  private readonly byKey = new Map<number, Pane>();

  /** `name` tells the widget from every other, and is the same after a reload. */
  constructor(send: (content: object) => void, name: string) {
    this.drafts = new Drafts(name);
    this.link = new Link(send, this);
    this.bytes = new FileBytes(this.link);
  }

  request<Reply = null>(request: Request, patience?: number) {
    return this.link.request<Reply>(request, patience);
  }

  apply(patches: StatePatch[]) {
    batch(() => {
      for (const patch of patches) this.applyOne(patch);
    });
  }

  isBusy() {
    return this.panes.peek().some((pane) => {
      const isSaving = pane.turns
        .peek()
        .some(({ head }) => head.peek().feedback?.state === "saving");
      return pane.status.peek() === "running" || pane.agent.peek().isConnecting || isSaving;
    });
  }

  private applyOne(patch: StatePatch) {
    if (patch.op === "shell") {
      for (const key of this.byKey.keys()) if (!patch.panes.includes(key)) this.byKey.delete(key);
      if (patch.panes.length === 0) this.bytes.clear();
      this.shell.value = patch;
    } else if (patch.op === "bytes") this.bytes.add(patch.digest, fromBase64(patch.data));
    else if (patch.op === "pane") {
      const pane =
        this.byKey.get(patch.pane) ?? new Pane(patch.pane, patch.agent, this.link, this.drafts);
      this.byKey.set(patch.pane, pane);
      pane.replace(patch.agent, patch.turns);
    } else {
      this.byKey.get(patch.pane)?.apply(patch);
    }
  }
}
