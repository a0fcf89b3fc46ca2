import type { Signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** Fills the screen, or the page where a frame may not have the screen. */
export function usePresenting(ref: RefObject<HTMLElement | null>, isPresenting: Signal<boolean>) {
  const isOn = isPresenting.value;
  useLayoutEffect(() => {
    const app = ref.current;
    if (!app || !isOn) return;
    const leaveWithScreen = () => {
      isPresenting.value = app.matches(":fullscreen");
    };
    app.addEventListener("fullscreenchange", leaveWithScreen);
    app.requestFullscreen().catch(() => {
      app.popover = "manual";
      app.showPopover();
    });
    return () => {
      app.removeEventListener("fullscreenchange", leaveWithScreen);
      app.popover = null;
      if (app.matches(":fullscreen")) document.exitFullscreen();
    };
  }, [isOn]);
}
