import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useView } from "../chat/view";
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
  switch (view.sheet.value) {
    case "agents":
      return (
        <Frame key="agents" title="Switch agent">
          <Picker />
        </Frame>
      );
    case "fork":
      return (
        <Frame key="fork" title="Fork to another agent">
          <Picker forkAt={view.store.shell.value?.origin?.turns} />
        </Frame>
      );
    case "conversations":
      return (
        <Frame key="conversations" title="Conversations">
          <Conversations />
        </Frame>
      );
    case "settings":
      return (
        <Frame key="settings" title="Settings">
          <Settings pane={pane} />
        </Frame>
      );
    case "export":
      return (
        <Frame key="export" title="Export">
          <Export />
        </Frame>
      );
    default:
      return null;
  }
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
