import type { Head } from "../protocol";
import { randomKey } from "../random-key";
import type { Pane } from "../store";
import { IconButton } from "../ui/Icon";
import { lines, once, useView } from "./view";

/** The turn's prompt and files go into the new conversation's box, to be tried again. */
export function ForkButton({ pane, head }: { pane: Pane; head: Head }) {
  const view = useView();
  async function fork() {
    const keys = head.attachments.map(randomKey);
    await pane.request({ type: "fork", turn: head.index, keys });
    view.draft.value = lines(view.draft.value, head.prompt);
    view.attachments.adopt(keys, head.attachments);
    view.focusNext();
  }
  const onClick = once(() => view.attempt(fork()));
  return <IconButton icon="fork" label="Fork" class="quiet debug" onClick={onClick} />;
}
