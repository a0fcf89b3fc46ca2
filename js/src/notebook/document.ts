// The notebook that a widget is in, as JupyterLab and Notebook 7 hold it. Other hosts give none.
import type { AnyModel } from "@anywidget/types";
import type { Traits } from "../traits";

interface List<Item> {
  length: number;
  get(index: number): Item;
}

interface Outputs extends List<{ metadata: { agentwidget?: { copy: string; version: number } } }> {
  set(index: number, output: object): void;
}

/** What is used of JupyterLab's `DocumentRegistry.IContext<INotebookModel>`. */
export interface Context {
  isDisposed: boolean;
  model: {
    dirty: boolean;
    cells: List<{ outputs?: Outputs }>;
    getMetadata?(key: string): unknown;
  };
  save(): Promise<void>;
}

export function contextOf(model: AnyModel<Traits>) {
  const { context } = (model.widget_manager ?? {}) as { context?: Context };
  return context?.model?.cells && context;
}

function itemsOf<Item>(list: List<Item>) {
  return Array.from({ length: list.length }, (_, index) => list.get(index));
}

/** The outputs that hold a static copy. They are looked for each time, as cells move and run. */
export function copiesIn(context: Context, name: string) {
  if (context.isDisposed) return [];
  return itemsOf(context.model.cells).flatMap(({ outputs }) =>
    (outputs ? itemsOf(outputs) : []).flatMap(({ metadata: { agentwidget } }, index) => {
      const replace = (output: object) => outputs?.set(index, output);
      return agentwidget?.copy === name ? { version: agentwidget.version, replace } : [];
    }),
  );
}

/** Whether the notebook is saved with its widgets' state, which a setting of JupyterLab decides. */
export function holdsWidgetState(context: Context) {
  return !context.isDisposed && Boolean(context.model.getMetadata?.("widgets"));
}

interface Saves {
  preparations: Set<() => unknown>;
  changes: number;
}

const savesByContext = new WeakMap<Context, Saves>();

/** JupyterLab 4.7 has no signal that a save waits for, so its `save` is wrapped, once. */
function savesOf(context: Context) {
  const known = savesByContext.get(context);
  if (known) return known;
  const saves: Saves = { preparations: new Set(), changes: 0 };
  savesByContext.set(context, saves);
  const save = context.save.bind(context);
  context.save = async (...options) => {
    await Promise.allSettled([...saves.preparations].map(async (prepare) => prepare()));
    const before = saves.changes;
    await save(...options);
    // JupyterLab calls the notebook clean even if it changed while the file was on its way.
    if (saves.changes !== before) markChanged(context);
  };
  return saves;
}

/** Each save waits for `prepare`, until the function that this returns is called. */
export function beforeSave(context: Context, prepare: () => unknown) {
  const { preparations } = savesOf(context);
  preparations.add(prepare);
  return () => preparations.delete(prepare);
}

/** Autosave takes only a notebook that is dirty, and only that asks before it closes. */
export function markChanged(context: Context) {
  savesOf(context).changes++;
  if (!context.isDisposed) context.model.dirty = true;
}
