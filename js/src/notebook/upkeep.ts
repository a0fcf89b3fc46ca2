import type { AnyModel } from "@anywidget/types";
import { effect, untracked } from "@preact/signals";
import type { Store } from "../store";
import type { Traits } from "../traits";
import { keepCopyCurrent } from "./static-copy";

/** Keeps the saved notebook current from the first turn on. It returns the function that stops. */
export function startUpkeep(model: AnyModel<Traits>, store: Store) {
  let stop: (() => void) | undefined;
  effect(() => {
    if (stop || !store.link.isAlive.value || !model.get("_copy_version")) return;
    if (!store.statuses.value && !store.shell.value?.others[0]) return;
    stop = untracked(() => keepCopyCurrent(model, store));
  });
  return () => stop?.();
}
