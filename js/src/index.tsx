// The only glue to anywidget. It uses the 0.9 API, which Colab ships.
import type { AnyModel, AnyWidget } from "@anywidget/types";
import { signal } from "@preact/signals";
import { render } from "preact";
import { App } from "./chat/App";
import type { Look, Traits } from "./protocol";
import { Store } from "./store";

const LOOK = ["title", "height", "theme", "suggestions", "placeholder"] as const;

function lookOf(model: AnyModel<Traits>) {
  return Object.fromEntries(LOOK.map((name) => [name, model.get(name)])) as unknown as Look;
}

const widget: AnyWidget<Traits> = () => {
  let store: Store;
  return {
    initialize({ model }) {
      store = new Store((content) => model.send(content));
      model.on("msg:custom", (message) => store.link.receive(message));
      store.link.start(model.get("_snapshot"));
      return () => store.link.close();
    },

    render({ model, el }) {
      const look = signal(lookOf(model));
      for (const name of LOOK) {
        model.on(`change:${name}`, () => {
          look.value = lookOf(model);
        });
      }
      const host = document.createElement("div");
      host.className = "agentwidget";
      host.dataset.lmSuppressShortcuts = "true";
      host.style.width = "100%";
      const hideCopy = document.createElement("style");
      hideCopy.textContent = `.${model.get("_copy_name")} { display: none }`;
      el.append(host, hideCopy);
      el.style.flex = "1 1 auto";
      const root = host.attachShadow({ mode: "open" });
      render(<App store={store} look={look} host={host} />, root);
      return () => {
        render(null, root);
        host.remove();
        hideCopy.remove();
      };
    },
  };
};

export default widget;
