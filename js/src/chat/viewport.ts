import { createContext } from "preact";

/** What an answer knows of the transcript that scrolls it. */
export interface Viewport {
  /** As last measured. Asking the page would force a layout. */
  heightPx: number;
  /** Makes a change to an element's height, and keeps what is on screen where it is. */
  keepPlace(element: Element, change: () => void): void;
}

export const ViewportContext = createContext<Viewport>({
  heightPx: Infinity,
  keepPlace: (_element, change) => change(),
});
