// How far a transcript must scroll to put something in view, or out from under the pointer.

export const MARGIN_PX = 10;
/** How far a hand that means to stay still may wander. */
export const TREMOR_PX = 5;

/** Where the last click was, and on which control, until the pointer leaves that place. */
export interface Rest {
  x: number;
  y: number;
  control: Element | null;
}

/** How far to scroll to show what was opened, while the control that opened it still shows. */
export function shortfall(box: Element, opener: Element) {
  const frame = box.getBoundingClientRect();
  const end = opener.closest("details, .turn")?.getBoundingClientRect().bottom ?? 0;
  const room = opener.getBoundingClientRect().top - frame.top;
  return Math.max(0, Math.min(end - frame.bottom + MARGIN_PX, room - MARGIN_PX));
}

/** How far to scroll to show the card that holds `part`, or if it is too tall, `part` at least. */
export function toCard(box: Element, part: Element) {
  const frame = box.getBoundingClientRect();
  const card = (part.closest(".proposal") ?? part).getBoundingClientRect();
  const spare = frame.height - card.height;
  if (spare < 0) {
    const end = part.matches(".proposal") ? card.top : part.getBoundingClientRect().bottom;
    return Math.max(card.top - frame.top, end - frame.bottom + MARGIN_PX);
  }
  const margin = Math.min(MARGIN_PX, spare / 2);
  if (card.top < frame.top - 1) return card.top - frame.top - margin;
  return card.bottom > frame.bottom + 1 ? card.bottom - frame.bottom + margin : 0;
}

/**
 * How far down the content must go for a second click to land on no other control that acts.
 * Those have the class "acts", and also "mild" if a stray click on them does no harm.
 */
export function clearance(box: Element, { x, y, control }: Rest) {
  const reach = TREMOR_PX + 1;
  const inLine = [...box.querySelectorAll(".acts:not(.mild, .decided *)")]
    .filter((each) => each !== control)
    .map((each) => each.getBoundingClientRect())
    .filter(({ left, right }) => left - reach < x && x < right + reach);
  let shift = 0;
  for (const { top, bottom } of inLine.sort((a, b) => b.top - a.top)) {
    if (top + shift - reach < y && y < bottom + shift + reach) shift = Math.ceil(y + reach - top);
  }
  return shift;
}

/** How far below the transcript's top edge its first card begins. */
export function firstCardTop(box: Element) {
  const card = box.querySelector(".proposal");
  return card && card.getBoundingClientRect().top - box.getBoundingClientRect().top;
}

/** A card's title sticks to the top edge. Once it covers arguments, it repeats them. */
export function markCutCards(box: Element) {
  const edge = box.getBoundingClientRect().top - MARGIN_PX;
  const cards = [...box.querySelectorAll(".proposal")];
  const areCut = cards.map((card) => card.getBoundingClientRect().top < edge);
  for (const [at, card] of cards.entries()) card.toggleAttribute("data-cut", areCut[at]);
}
