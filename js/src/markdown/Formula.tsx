import { useLayoutEffect, useRef } from "preact/hooks";
import { useView } from "../chat/view";
import type { Store } from "../store";

type Chunk = typeof import("../math");

let loading: Promise<Chunk> | undefined;
const styled = new WeakSet<Node>();

function load(store: Store) {
  loading ??= store.request<string>({ type: "chunk", name: "math" }).then(async (code) => {
    const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
    return import(url).finally(() => URL.revokeObjectURL(url));
  });
  return loading;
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
