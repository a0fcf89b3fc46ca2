import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Sheet, useView } from "../chat/view";
import type { Pane } from "../store";
import { lazy } from "../ui/chunks";
import { IconButton } from "../ui/Icon";

export const Picker = lazy<typeof import("../chunks/picker")>("picker");
const Conversations = lazy<typeof import("../chunks/conversations")>("conversations");
const Export = lazy<typeof import("../chunks/export")>("export");
const Settings = lazy<typeof import("../chunks/settings")>("settings");

/** The panel that covers the conversation, if one is open. */
export function Sheets({ pane }: { pane: Pane }) {
  const view = useView();
  const sheet = view.sheet.value;
  if (!sheet) return null;
  const sheets: Record<Sheet, [title: string, content: ComponentChildren]> = {
    agents: ["Switch agent", <Picker />],
    fork: ["Fork to another agent", <Picker forkAt={view.store.shell.value?.origin?.turns} />],
    conversations: ["Conversations", <Conversations />],
    settings: ["Settings", <Settings pane={pane} />],
    export: ["Export", <Export />],
  };
  const [title, content] = sheets[sheet];
  return (
    <Frame key={sheet} title={title}>
      {content}
    </Frame>
  );
}

function Frame({ title, children }: { title: string; children: ComponentChildren }) {
  const view = useView();
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    ref.current?.focus({ preventScroll: true });
    return () => queueMicrotask(() => view.sheet.peek() || view.focusNext());
  }, []);
  function close() {
    view.sheet.value = null;
  }
  return (
    <div ref={ref} class="sheet" role="dialog" aria-label={title} tabIndex={-1}>
      <div class="sheet-title">
        <strong>{title}</strong>
        <IconButton icon="close" label="Close" onClick={close} />
      </div>
      {children}
    </div>
  );
}
