// What anywidget loads, once for each widget. A page never unloads a module, so the core comes
// as a trait and is evaluated once for the whole page.
import type { AnyWidget } from "@anywidget/types";
import type { Widget } from "./core";
import { importSource } from "./import-source";
import type { Traits } from "./traits";

type Core = typeof import("./core");

const cores = globalThis as unknown as Record<symbol, Promise<Core> | undefined>;
const key = Symbol.for(`agentwidget ${CORE_HASH}`);

const entry: AnyWidget<Traits> = () => {
  let widget: Widget;
  return {
    async initialize({ model }) {
      cores[key] ??= importSource<Core>(model.get("_core"));
      widget = new (await cores[key]).Widget(model);
      return () => widget.close();
    },
    render: ({ model, el }) => widget.render(model, el),
  };
};

export default entry;
