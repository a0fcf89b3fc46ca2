// Keeps the static copy current where the kernel's updates to it no longer arrive, as after a
// reload, or in a cell that has been moved. Where that cannot be done, the widget says so.
import type { AnyModel } from "@anywidget/types";
import type { CopyOutput } from "../protocol";
import type { Store } from "../store";
import type { Traits } from "../traits";
import {
  beforeSave,
  type Context,
  contextOf,
  copiesIn,
  holdsWidgetState,
  markChanged,
} from "./document";

/** How long a save waits for the kernel, and how long a copy may lag before that is said. */
const PATIENCE_MS = 2000;
const BEHIND = "The transcript that is saved with this notebook is out of date";
const UNTIL_FREE = `${BEHIND} until the running cell ends.`;
const FOR_GOOD = `${BEHIND}. Display the widget again before you save.`;

type Model = AnyModel<Traits>;

/** What a host allows. `check` looks at the copies again, and `stop` is for a closed widget. */
interface Upkeep {
  check(): void;
  stop?(): void;
}

export function keepCopyCurrent(model: Model, store: Store) {
  const context = contextOf(model);
  const { check, stop } = context ? rewriting(model, store, context) : watching(model, store);
  model.on("change:_copy_version", check);
  // A cell that is pasted, or brought back by Undo, has the copy that it left with.
  const unsubscribe = store.views.subscribe(check);
  return () => {
    unsubscribe();
    stop?.();
  };
}

function rewriting(model: Model, store: Store, context: Context): Upkeep {
  const copies = () => copiesIn(context, model.get("_copy_name"));
  const olderThan = (version: number) => copies().filter((copy) => copy.version < version);
  const isBehind = () => olderThan(model.get("_copy_version")).length > 0;
  const isSaved = () => copies().length > 0 || holdsWidgetState(context);
  let asking: Promise<void> | null = null;

  async function rewrite() {
    const version = Math.min(model.get("_copy_version"), ...copies().map((copy) => copy.version));
    const copy = await store.request<CopyOutput | null>({ type: "copy", version }, Infinity);
    if (!copy) return;
    for (const { replace } of olderThan(copy.version)) {
      replace({ output_type: "display_data", data: copy.data, metadata: copy.metadata });
      markChanged(context);
    }
  }

  /** It settles within the patience. A kernel that is busy for longer is not asked twice. */
  function refresh() {
    asking ??= new Promise((resolve) => {
      const timer = setTimeout(() => {
        if (isBehind()) store.copyNotice.value = UNTIL_FREE;
        resolve();
      }, PATIENCE_MS);
      rewrite()
        .then(() => {
          asking = store.copyNotice.value = null;
          check();
        })
        .catch(() => {}) // The kernel has gone, which the widget says already.
        .finally(() => {
          clearTimeout(timer);
          resolve();
        });
    });
    return asking;
  }

  function check() {
    if (isBehind()) refresh();
  }

  // The kernel draws the copy between turns. A save that comes earlier has to ask for it.
  const { statuses } = store;
  const changed = () => isSaved() && markChanged(context);
  let seen = statuses.peek();
  const stops = [
    beforeSave(context, () => isSaved() && refresh()),
    statuses.subscribe((now) => {
      if (now !== seen) changed();
      seen = now;
    }),
  ];
  model.on("change:_copy_version", changed);
  return {
    check,
    stop() {
      for (const stop of stops) stop();
    },
  };
}

/** With no notebook in reach, the copy that the page has drawn shows whether updates arrive. */
function watching(model: Model, store: Store): Upkeep {
  function check() {
    const version = model.get("_copy_version");
    setTimeout(() => {
      const drawn = [...document.getElementsByClassName(model.get("_copy_name"))];
      const isOld = (copy: Element) => Number(copy.getAttribute("data-version") ?? NaN) < version;
      store.copyNotice.value = drawn.length > 0 && drawn.every(isOld) ? FOR_GOOD : null;
    }, PATIENCE_MS);
  }
  return { check };
}
