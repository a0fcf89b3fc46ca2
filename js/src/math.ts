// A chunk of its own, which the kernel sends when a reply first holds a formula.
import temml from "temml";

export const styles = STYLES;

export function draw(source: string, into: HTMLElement, displayMode: boolean) {
  temml.render(source, into, { displayMode, throwOnError: true, maxSize: [20, 200] });
}
