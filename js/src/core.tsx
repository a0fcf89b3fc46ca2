// The glue to anywidget's model. It uses the 0.9 API, which Colab ships.
import type { AnyModel } from "@anywidget/types";
import { signal } from "@preact/signals";
import { render } from "preact";
import { App } from "./chat/App";
import { startUpkeep } from "./notebook/upkeep";
import { Store } from "./store";
import type { Look, Traits } from "./traits";

const LOOK = ["title", "height", "theme", "suggestions", "placeholder", "_served"] as const;

function lookOf(model: AnyModel<Traits>) {
  return Object.fromEntries(LOOK.map((name) => [name, model.get(name)])) as unknown as Look;
}

/** Not on a phone, where a keyboard would cover the page. */
function focusOnceShown(host: HTMLElement) {
  if (!matchMedia("(pointer: fine)").matches) return;
  const observer = new ResizeObserver(() => {
    if (!host.offsetWidth) return;
    observer.disconnect();
    host.shadowRoot?.querySelector("textarea")?.focus();
  });
  observer.observe(host);
}

/** A widget's page side. There is one for each model, however often it is displayed. */
export class Widget {
  private readonly store: Store;
  private readonly stopUpkeep: () => void;

  constructor(model: AnyModel<Traits>) {
    this.store = new Store((content) => model.send(content), model.get("_copy_name"));
    model.on("msg:custom", (message) => this.store.link.receive(message));
    this.store.link.start(model.get("_snapshot"));
    this.stopUpkeep = startUpkeep(model, this.store);
  }

  /** The notebook may keep a closed model, which should not keep the conversation. */
  close() {
    this.stopUpkeep();
    this.store.link.close();
    this.store.apply([
      { op: "shell", mode: "chat", panes: [], others: [], rounds: [], problem: null },
    ]);
  }

  render(model: AnyModel<Traits>, el: HTMLElement) {
    const look = signal(lookOf(model));
    for (const name of LOOK) {
      model.on(`change:${name}`, () => {
        look.value = lookOf(model);
      });
    }
    const host = document.createElement("div");
    host.className = "agentwidget";
    host.dataset.lmSuppressShortcuts = "true";
    host.dataset.jpSuppressContextMenu = "true";
    host.style.cssText = "display:grid;grid-template-columns:minmax(0,1fr)";
    const hideCopy = document.createElement("style");
    hideCopy.textContent = `.${model.get("_copy_name")} { display: none }`;
    el.append(host, hideCopy);
    const root = host.attachShadow({ mode: "open" });
    render(<App store={this.store} look={look} host={host} />, root);
    if (look.peek()._served) focusOnceShown(host);
    return () => {
      render(null, root);
      host.remove();
      hideCopy.remove();
    };
  }
}
