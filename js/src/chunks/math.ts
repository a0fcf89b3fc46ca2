// The kernel sends it when a reply first holds a formula.
import temml from "temml";

export function draw(source: string, into: HTMLElement, displayMode: boolean) {
  temml.render(source, into, { displayMode, throwOnError: true, maxSize: [20, 200] });
}
