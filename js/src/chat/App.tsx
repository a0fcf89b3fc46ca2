import type { Signal } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { useDrop } from "../files/choosing";
import { warmUp } from "../markdown/warm-up";
import { Picker, Sheets } from "../panels/Sheets";
import type { Store } from "../store";
import type { Look } from "../traits";
import { lazy } from "../ui/chunks";
import { Busy } from "../ui/Notice";
import { Comparison } from "../workbench/Comparison";
import { Announcer } from "./Announcer";
import { Composer } from "./Composer";
import { Header } from "./Header";
import { usePresenting } from "./presenting";
import { Transcript } from "./Transcript";
import { useHostTheme } from "./theme";
import { useView, View, ViewContext } from "./view";

const Viewer = lazy<typeof import("../chunks/viewer")>("viewer");

const LastConversation = lazy<typeof import("../chunks/last")>("last");

interface Props {
  store: Store;
  look: Signal<Look>;
  host: HTMLElement;
}

export function App({ store, look, host }: Props) {
  const view = useMemo(() => new View(store, look, host.shadowRoot as ShadowRoot), []);
  const ref = useRef<HTMLDivElement>(null);
  const hostTheme = useHostTheme(host);
  usePresenting(ref, view.isPresenting);
  const { theme, height, _served } = look.value;
  const drop = useDrop(view);
  useLayoutEffect(() => view.mount(), []);
  useEffect(() => warmUp(view), []);
  // The draft's files end with this view, so the kernel can let go of them.
  useLayoutEffect(() => {
    const clear = () => view.attachments.clear();
    addEventListener("pagehide", clear);
    return () => {
      removeEventListener("pagehide", clear);
      clear();
    };
  }, []);

  function onKeyDown(event: KeyboardEvent) {
    // JupyterLab would take Shift+Enter, and single letters when a button has the focus.
    event.stopPropagation();
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      // The notebook should still save, so it gets this one from outside the fence.
      if (!host.parentElement?.dispatchEvent(new KeyboardEvent("keydown", event)))
        event.preventDefault();
    }
    if (event.key !== "Escape" || event.defaultPrevented || event.isComposing) return;
    if (view.sheet.value) view.sheet.value = null;
    else view.isPresenting.value = false;
  }

  return (
    <ViewContext.Provider value={view}>
      <style>{STYLES}</style>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: It only fences keys off. */}
      <div
        ref={ref}
        class={_served || view.isPresenting.value ? "app presenting" : "app"}
        data-theme={theme === "auto" ? hostTheme : theme}
        style={{ "--height": typeof height === "number" ? `${height}px` : height }}
        onKeyDown={onKeyDown}
        onClickCapture={() => view.keepFocus()}
        {...drop.handlers}
      >
        <Header />
        <Body />
        <Announcer />
        {drop.isOver && <div class="dropping">Drop to attach</div>}
        {view.viewing.value && (
          <Viewer key={view.viewing.value.file.digest} {...view.viewing.value} />
        )}
      </div>
    </ViewContext.Provider>
  );
}

function Body() {
  const view = useView();
  const { mode, last } = view.store.shell.value ?? {};
  const [pane] = view.store.panes.value;
  if (!mode) return <Busy>Waiting for the kernel</Busy>;
  if (!pane) return <Picker />;
  const isComparison = mode === "compare" || mode === "rerun";
  return (
    <div class="body">
      <div class="main" inert={view.sheet.value !== null}>
        {last && <LastConversation last={last} />}
        {isComparison ? <Comparison /> : <Transcript key={pane.key} pane={pane} />}
        <Composer />
      </div>
      <Sheets pane={pane} />
    </div>
  );
}
