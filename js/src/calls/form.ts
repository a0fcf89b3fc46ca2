// What a card shows and would send: the kernel's call, with the page's draft on top.
import type { Approval, CallPart, Choice, DecisionKind } from "../protocol";
import type { Pane } from "../store";
import type { Draft } from "./drafts";
import { problemWith } from "./edits";

export const INVALID_EDIT = "An edit is not valid. Correct it first.";
export const VERBS = { approve: "Approve", reject: "Reject", respond: "Respond" };

export type GatedCall = CallPart & { approval: Approval };

export function isOpen(call: CallPart): call is GatedCall {
  return call.approval?.isOpen === true;
}

/** One waiting call with its draft, as of one drawing of its card. */
export class Form {
  readonly draft: Draft;
  readonly text: string;
  readonly mayBeJson: boolean;
  readonly asJson: boolean;
  /** An edit that was undone or could not be sent still applies to the arguments. */
  readonly hasKeptEdit: boolean;

  constructor(
    private readonly pane: Pane,
    readonly call: GatedCall,
  ) {
    const { draft: kept, said, decision, isQuestion } = call.approval;
    this.draft = current(pane.draftOf(call).value, call);
    this.text = this.draft.text ?? (decision ? said : kept?.text) ?? "";
    this.mayBeJson = (isQuestion || kept?.isJson === true) && !problemWith("any", this.text);
    const isKeptResponse = kept?.decision === "respond" && this.text === kept.text;
    // As text, "false" would count as a yes. A number may well be a code, such as a postal one.
    const looksLikeJson = isKeptResponse ? kept.isJson : /^\s*[[{tf]/.test(this.text);
    this.asJson = this.mayBeJson && (this.draft.asJson ?? looksLikeJson);
    this.hasKeptEdit = kept?.decision === "edit";
  }

  get hasNewEdit() {
    return Object.entries(this.draft.edits ?? {}).some((edit) => !isRespelling(this.call, edit));
  }

  /** The arguments on one line, as they stand on the card. */
  get gist() {
    const edits = new Map(Object.entries(this.draft.edits ?? {}));
    const pairs = this.call.fields.slice(0, 8).map(({ name, text, source }) => {
      return `${name}: ${(edits.get(source?.name ?? name) ?? text).slice(0, 160)}`;
    });
    return pairs.join(", ");
  }

  change(changes: Draft) {
    this.pane.setDraft(this.call, { ...this.draft, ...changes });
  }

  /** Null if it needs an edit that is not valid. */
  choice(decision: DecisionKind): Choice | null {
    const { key, fields, approval } = this.call;
    const seen = { key, revision: approval.revision };
    if (decision !== "approve") return { ...seen, decision, text: this.text, asJson: this.asJson };
    const { edits = {}, always } = this.draft;
    for (const [name, text] of Object.entries(edits)) {
      const field = fields.find(({ source }) => source?.name === name);
      if (field && problemWith(field.kind, text)) return null;
    }
    const isEdit = this.hasNewEdit || !approval.allowed.includes("approve");
    return { ...seen, decision: isEdit ? "edit" : "approve", edits, always };
  }

  /** What on the card a decision would leave out, in words. */
  loss(decision: DecisionKind): string | null {
    // An edit stays on its card under a rejection that could not be sent, too.
    const hasEdit = this.hasNewEdit || this.call.fields.some(({ was }) => was !== null);
    if (decision !== "approve") return hasEdit || this.hasKeptEdit ? "your edit" : null;
    const words = [...this.text.trim().replace(/\s+/g, " ")];
    if (words.length === 0) return null;
    return `“${words.slice(0, 60).join("")}${words.length > 60 ? "…" : ""}”`;
  }
}

/** The kernel writes a float that was typed as "5" as "5.0". */
function isRespelling({ fields }: CallPart, [name, text]: [string, string]) {
  return fields.some(
    ({ kind, source }) => kind === "number" && source?.name === name && source.text === `${text}.0`,
  );
}

/** The part of a draft that still applies to the call as it is now. */
function current(draft: Draft, call: GatedCall): Draft {
  const { revision, decision, draft: kept } = call.approval;
  const { sentAt } = draft;
  if (decision) return sentAt === revision - 1 ? draft : {};
  if (sentAt === undefined || sentAt === revision) return { ...draft, sentAt: undefined };
  // It came back, and the kernel has what it held. Text that an approval left out is only here.
  const isUnchanged = revision === sentAt + 2 && !kept?.text;
  const asTyped = Object.entries(draft.edits ?? {}).filter((edit) => isRespelling(call, edit));
  return {
    text: isUnchanged ? draft.text : undefined,
    edits: draft.edits && Object.fromEntries(asTyped),
  };
}

/** Sends the cards' decisions as one. If the kernel refuses them, the drafts are unsent again. */
export async function send(pane: Pane, forms: Form[], decision: DecisionKind) {
  const choices = forms.flatMap((form) => form.choice(decision) ?? []);
  if (choices.length < forms.length) throw new Error(INVALID_EDIT);
  for (const form of forms) form.change({ text: form.text, sentAt: form.call.approval.revision });
  try {
    await pane.request({ type: "decide", choices });
  } catch (error) {
    for (const { call } of forms) {
      pane.setDraft(call, { ...pane.draftOf(call).peek(), sentAt: undefined });
    }
    throw error;
  }
}
