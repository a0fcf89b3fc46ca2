import type { AnyModel } from "@anywidget/types";
import { effect } from "@preact/signals";
import type { Store } from "../store";
import type { Traits } from "../traits";
import { importChunk } from "../ui/chunks";

type Chunk = typeof import("../chunks/notebook");

/** Keeps the saved notebook current from the first turn on. It returns the function that stops. */
export function startUpkeep(model: AnyModel<Traits>, store: Store) {
  let started: Promise<() => void> | undefined;
  effect(() => {
    if (started || !store.link.isAlive.value || !model.get("_copy_version")) return;
    if (!store.statuses.value && !store.shell.value?.others[0]) return;
    started = importChunk<Chunk>(store, "notebook", Infinity).then(
      ({ keepCopyCurrent }) => keepCopyCurrent(model, store),
      () => () => {},
    );
  });
  return () => started?.then((stop) => stop());
}
