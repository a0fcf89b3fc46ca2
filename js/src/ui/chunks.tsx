// Code that most turns never need, which the kernel sends on request. Each file in chunks/ is one.
import type { ComponentType } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useView } from "../chat/view";
import { importSource } from "../import-source";
import type { Store } from "../store";
import { Notice } from "./Notice";

/** As build.mjs writes it. `default` takes the core's modules, and gives the chunk's exports. */
interface Source {
  styles: string;
  default(require: (path: string) => unknown): unknown;
}

interface Loaded {
  styles: string;
  exports: unknown;
}

const shared: Record<string, unknown> = {};
const loaded = new Map<string, Loaded>();
/** By widget, because another widget's kernel may never answer. */
const loading = new WeakMap<Store, Map<string, Promise<void>>>();

/** The modules of the core that chunks import, by path. build.mjs calls it. */
export function share(modules: typeof shared) {
  Object.assign(shared, modules);
}

function load(store: Store, name: string, patience?: number) {
  const pending = loading.get(store) ?? new Map<string, Promise<void>>();
  loading.set(store, pending);
  const request =
    pending.get(name) ??
    store
      .request<string>({ type: "chunk", name }, patience)
      .then(importSource<Source>)
      .then(({ styles, default: run }) => {
        if (!loaded.has(name)) loaded.set(name, { styles, exports: run((path) => shared[path]) });
      })
      .finally(() => pending.delete(name));
  pending.set(name, request);
  return request;
}

/** A chunk's exports, for code outside a component. */
export async function importChunk<Exports>(store: Store, name: string, patience?: number) {
  if (!loaded.has(name)) await load(store, name, patience);
  return loaded.get(name)?.exports as Exports;
}

function addStyles(root: ParentNode, name: string, css: string) {
  if (!css || root.querySelector(`style[data-chunk="${name}"]`)) return;
  const style = Object.assign(document.createElement("style"), { textContent: css });
  style.dataset.chunk = name;
  root.append(style);
}

/** A chunk's exports, once they have arrived. Its styles are in place by then. */
export function useChunk<Exports>(name: string, patience?: number) {
  const { store, root } = useView();
  const [outcome, setOutcome] = useState<{ error?: string }>({});
  const chunk = loaded.get(name);
  useLayoutEffect(() => {
    if (chunk) {
      addStyles(root, name, chunk.styles);
      // A font only takes effect when the document declares it.
      const fonts = chunk.styles.match(/@font-face\{.*?\}/g)?.join("") ?? "";
      addStyles(document.head, `${name}-${fonts.length}`, fonts);
    } else {
      load(store, name, patience).then(
        () => setOutcome({}),
        (error: Error) => setOutcome({ error: error.message }),
      );
    }
  }, [chunk]);
  return { exports: chunk?.exports as Exports | undefined, error: outcome.error };
}

type PropsOf<Exports> = Exports extends { default: (props: infer Props) => unknown }
  ? Props
  : never;

/** A chunk's default export, which is drawn once it has arrived. */
export function lazy<Exports>(name: string) {
  return (props: PropsOf<Exports>) => {
    const { exports, error } = useChunk<{ default: ComponentType<object> }>(name);
    return exports ? <exports.default {...(props as object)} /> : <Notice text={error} />;
  };
}
