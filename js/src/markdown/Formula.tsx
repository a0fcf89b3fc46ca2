import { useLayoutEffect, useRef } from "preact/hooks";
import { useView } from "../chat/view";
import { importSource } from "../import-source";
import type { Store } from "../store";

type Chunk = typeof import("../math");

let loaded: Chunk | undefined;
/** By widget, because another widget's kernel may never answer. */
const loading = new WeakMap<Store, Promise<Chunk>>();
const styled = new WeakSet<Node>();

async function load(store: Store) {
  if (loaded) return loaded;
  const chunk =
    loading.get(store) ??
    store.request<string>({ type: "chunk", name: "math" }).then(importSource<Chunk>);
  loading.set(store, chunk);
  loaded = await chunk;
  return loaded;
}

function addStyles(root: ParentNode, css: string) {
  if (styled.has(root)) return;
  styled.add(root);
  root.append(Object.assign(document.createElement("style"), { textContent: css }));
}

/** Shows its source until the renderer has arrived, and if that is not valid TeX. */
export function Formula({ source, isDisplay }: { source: string; isDisplay: boolean }) {
  const { store, root } = useView();
  const ref = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    element.textContent = source;
    load(store)
      .then(({ draw, styles }) => {
        if (element.textContent !== source) return;
        addStyles(root, styles);
        // A font only takes effect when the document declares it.
        addStyles(document.head, /@font-face\{.*?\}/.exec(styles)?.[0] ?? "");
        draw(source, element, isDisplay);
      })
      .catch(() => element.replaceChildren(source));
  }, [source, isDisplay]);
  return <span ref={ref} dir="ltr" class={isDisplay ? "formula display" : "formula"} />;
}
