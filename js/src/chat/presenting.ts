import type { Signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** Fills the screen, or the page where a frame may not have the screen. */
export function usePresenting(ref: RefObject<HTMLElement | null>, isPresenting: Signal<boolean>) {
  const isOn = isPresenting.value;
  useLayoutEffect(() => {
    const app = ref.current;
    if (!app || !isOn) return;
    const root = app.getRootNode() as ShadowRoot;
    const ending = new AbortController();
    const { signal } = ending;

    /** A rerun has no prompt box, and an open panel makes it inert. */
    const takeFocus = () => {
      for (const selector of [".scroll", ".sheet", ".composer textarea"]) {
        app.querySelector<HTMLElement>(selector)?.focus({ preventScroll: true });
      }
    };
    const leaveWithScreen = () => {
      isPresenting.value = app.matches(":fullscreen");
    };
    /** After a click on plain text the focus is on the notebook, which is out of sight. */
    const catchStrayKey = (event: KeyboardEvent) => {
      if (root.activeElement) return;
      event.stopImmediatePropagation();
      if (event.key === "Escape") isPresenting.value = false;
      // Moving the focus would drop the selection that is about to be copied.
      else if (!event.ctrlKey && !event.metaKey) takeFocus();
    };

    app.addEventListener("fullscreenchange", leaveWithScreen, { signal });
    window.addEventListener("keydown", catchStrayKey, { signal, capture: true });
    takeFocus();
    // An iPhone has no such method.
    (app.requestFullscreen?.() ?? Promise.reject()).catch(() => {
      if (signal.aborted) return;
      app.popover = "manual";
      app.showPopover();
      takeFocus();
    });
    return () => {
      ending.abort();
      app.popover = null;
      if (app.matches(":fullscreen")) document.exitFullscreen();
      if (!root.activeElement) takeFocus();
    };
  }, [isOn]);
}
