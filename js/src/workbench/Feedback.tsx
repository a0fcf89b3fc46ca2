import { useView } from "../chat/view";
import type { Head, Rating } from "../protocol";
import type { Pane } from "../store";
import { IconButton } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/requests";
import { TextBox } from "../ui/TextBox";

interface Props {
  pane: Pane;
  head: Head;
}

const STATES = {
  saving: "Saving…",
  saved: "Saved to ",
  kept: "Kept in the conversation",
  failed: "Not saved",
};

type Field = "comment" | "correction";

/** Only what changes is sent, so that nothing undoes what Python has set meanwhile. */
function rate({ pane, head }: Props, change: Partial<Rating>) {
  return pane.request({ type: "rate", turn: head.index, ...change });
}

/** What was typed and not saved yet. It outlives the form, as a card's text does. */
function typedIn({ pane, head }: Props) {
  const form = { key: `feedback-${head.index}` };
  return {
    texts: pane.draftOf(form).value.edits ?? {},
    set: (edits: Record<string, string>) => pane.setDraft(form, { edits }),
  };
}

export function Thumbs(props: Props) {
  const view = useView();
  const thumb = (value: boolean, label: string) => {
    const isPressed = props.head.rating?.value === value;
    return (
      <IconButton
        icon="thumb"
        label={label}
        class={value ? "" : "flipped"}
        aria-pressed={isPressed}
        onClick={() => view.attempt(rate(props, { value: isPressed ? null : value }))}
      />
    );
  };
  return (
    <>
      {thumb(true, "Good answer")}
      {thumb(false, "Bad answer")}
    </>
  );
}

export function FeedbackState(props: Props) {
  const view = useView();
  const { feedback } = props.head;
  const hasFailed = feedback?.state === "failed";
  if (!hasFailed && Object.keys(typedIn(props).texts).length > 0)
    return <span class="feedback">Draft, not saved</span>;
  if (!feedback) return null;
  return (
    <span class={hasFailed ? "feedback problem" : "feedback"} title={feedback.message}>
      {STATES[feedback.state]}
      {feedback.state === "saved" && feedback.service}
      {hasFailed && `: ${feedback.message} `}
      {hasFailed && (
        <button type="button" class="text-button" onClick={() => view.attempt(rate(props, {}))}>
          Try again
        </button>
      )}
    </span>
  );
}

export function FeedbackForm({ close, ...props }: Props & { close(): void }) {
  const { texts, set } = typedIn(props);
  const action = useAction();
  const field = (name: Field) => {
    const stored = props.head.rating?.[name] ?? "";
    const { [name]: typed, ...others } = texts;
    return {
      value: typed ?? stored,
      onChange: (text: string) => set(text === stored ? others : { ...others, [name]: text }),
    };
  };
  async function save() {
    const isChanged = Object.keys(texts).length > 0;
    if (isChanged && !(await action.run(() => rate(props, texts)))) return;
    // A busy kernel answers late, and what was typed meanwhile has not been sent.
    const since = Object.entries(typedIn(props).texts).filter(([at, text]) => text !== texts[at]);
    set(Object.fromEntries(since));
    if (since.length === 0) close();
  }
  return (
    <div class="panel form">
      <TextBox class="input" aria-label="Comment" placeholder="Comment" {...field("comment")} />
      <TextBox
        class="input tall"
        aria-label="Corrected answer"
        placeholder="What it should have answered"
        {...field("correction")}
      />
      <Notice text={action.error} />
      <div class="choices">
        <button type="button" class="button primary" onClick={save}>
          Save feedback
        </button>
      </div>
    </div>
  );
}
