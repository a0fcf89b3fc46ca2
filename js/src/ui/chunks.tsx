// Code that most turns never need, which the kernel sends on request. Each file in chunks/ is one.
import type { ComponentType } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useView, type View } from "../chat/view";
import { importSource } from "../import-source";
import type { Store } from "../store";
import { addChore, burstEnd, doPromptly } from "./chores";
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
        if (loaded.has(name)) return;
        loaded.set(name, { styles, exports: run((path) => shared[path]) });
        // A font only takes effect when the document declares it.
        const fonts = styles.match(/@font-face\{.*?\}/g);
        if (fonts) document.head.append(styleElement(fonts.join("")));
      })
      .finally(() => pending.delete(name));
  pending.set(name, request);
  return request;
}

/** A chunk's exports, for code outside a component. */
export async function importChunk<Exports>(store: Store, name: string) {
  if (!loaded.has(name)) await load(store, name);
  return loaded.get(name)?.exports as Exports;
}

function styleElement(css: string) {
  return Object.assign(document.createElement("style"), { textContent: css });
}

/** Puts the styles of a chunk that has arrived in place, once for each view. */
function addStyles({ root, styled }: View, name: string) {
  const css = loaded.get(name)?.styles;
  if (!css || styled.has(name)) return;
  styled.add(name);
  root.append(styleElement(css));
}

/**
 * Improves what is already drawn, as a chore. Nobody asked for it, so neither a busy kernel nor a
 * failure is reported. With `isQuick` it is done at once where it can be, so that nothing flashes.
 */
export function useEnhancement<Exports>(
  name: string,
  enhance: (exports: Exports) => void,
  inputs: unknown[],
  { isQuick = false } = {},
) {
  const view = useView();
  useLayoutEffect(() => {
    let isWanted = true;
    function work() {
      if (!isWanted) return;
      addStyles(view, name);
      enhance(loaded.get(name)?.exports as Exports);
    }
    async function later() {
      await burstEnd();
      if (isWanted && !loaded.has(name)) await load(view.store, name, Infinity);
      addChore(work);
    }
    if (isQuick && loaded.has(name)) doPromptly(work);
    else later().catch(() => {});
    return () => {
      isWanted = false;
    };
  }, inputs);
}

type PropsOf<Exports> = Exports extends { default: (props: infer Props) => unknown }
  ? Props
  : never;

/** A chunk's default export, which is drawn once it has arrived. */
export function lazy<Exports>(name: string) {
  return (props: PropsOf<Exports>) => {
    const view = useView();
    const [{ error }, setOutcome] = useState<{ error?: string }>({});
    const exports = loaded.get(name)?.exports as { default: ComponentType<object> } | undefined;
    useLayoutEffect(() => {
      if (exports) return addStyles(view, name);
      load(view.store, name).then(
        () => setOutcome({}),
        ({ message }: Error) => setOutcome({ error: message }),
      );
    }, [exports]);
    return exports ? <exports.default {...(props as object)} /> : <Notice text={error} />;
  };
}
