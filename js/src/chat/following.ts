import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import {
  clearance,
  firstCardTop,
  MARGIN_PX,
  markCutCards,
  type Rest,
  shortfall,
  TREMOR_PX,
  toCard,
} from "./placing";
import type { Viewport } from "./viewport";

const NEAR_PX = 40;
const FOOTER_PX = 64;

/**
 * Where one transcript is scrolled to. It stays at its end until the reader scrolls up, and holds
 * still while cards wait. It never moves the notebook.
 */
class Follower implements Viewport {
  box: HTMLElement | null = null;
  heightPx = screen.height;
  /** Names the turn's present wait for decisions, if there is one. */
  private pause: string | null = null;
  private isPauseShown = false;
  /** Cards are coming or going, and the browser's scrolling for that is not the reader's. */
  private isChanging = false;
  private isFollowing = true;
  private top = 0;
  /** Where the first card was last seen. What is drawn late above it must not move it. */
  private cardTop: number | null = null;
  private opener: Element | null = null;
  /** A part of a card that is kept in view with its card. */
  private attended: Element | null = null;
  private rest: Rest | null = null;
  private isPressed = false;
  /** Space above content that had to go down, and was too short to be scrolled. */
  private headroom = 0;

  constructor(private readonly setAway: (isAway: boolean) => void) {}

  setPause(pause: string | null) {
    if (this.pause !== null) this.isFollowing ||= !this.opener;
    this.isChanging = true;
    this.setHeadroom(0);
    [this.pause, this.isPauseShown, this.attended] = [pause, false, null];
    this.cardTop = null;
  }

  readonly keepUp = () => {
    const { box, opener, attended } = this;
    if (!box?.clientHeight) return;
    this.heightPx = box.clientHeight;
    this.isChanging = false;
    if (!opener) this.holdCards(box);
    if (opener && !this.isFollowing) box.scrollTop += shortfall(box, opener);
    if (this.isFollowing) box.scrollTop = box.scrollHeight;
    else if (attended?.isConnected) box.scrollTop += toCard(box, attended);
    else if (!this.pause) this.isFollowing = this.gap(box) <= 1 && !opener;
    if (this.pause && this.isFollowing) this.stopAtCard(box);
    if (this.rest) this.stepAside(box, this.rest);
    this.note(box);
  };

  keepPlace(element: Element, change: () => void) {
    const { box } = this;
    if (!box?.clientHeight) return change();
    this.handlers.onScroll(); // The event for a scroll that has just happened comes too late.
    const isAbove = element.getBoundingClientRect().top < box.getBoundingClientRect().top;
    const gap = this.gap(box);
    change();
    const growth = this.gap(box) - gap;
    if (growth && (isAbove || this.isFollowing)) box.scrollTop += growth;
    this.top = box.scrollTop;
  }

  /** A new turn is followed, unless the reader has scrolled away. */
  resume() {
    this.isFollowing ||= this.opener !== null;
    this.opener = null;
  }

  /** Goes to the end, or with `toCards` to where a wait begins. */
  follow(toCards: boolean) {
    [this.isFollowing, this.opener, this.attended] = [true, null, null];
    this.isPauseShown = !toCards;
    this.keepUp();
  }

  /** Goes to a turn, and stays there. */
  show(turn: HTMLElement | undefined) {
    const { box } = this;
    if (!box || !turn) return;
    [this.isFollowing, this.opener, this.attended] = [false, null, null];
    box.scrollTop += turn.getBoundingClientRect().top - box.getBoundingClientRect().top - MARGIN_PX;
    turn.animate({ background: ["var(--wait-ground)", "transparent"] }, 2000);
    this.note(box);
  }

  /** For the scrolling element. */
  readonly handlers = {
    onScroll: () => {
      const { box } = this;
      if (!box || box.scrollTop === this.top || this.isChanging) return;
      const gap = this.gap(box);
      const hasShrunk = box.scrollTop < this.top && gap <= 1;
      if (!hasShrunk) this.rest = null;
      this.opener = this.attended = null;
      const isAtEnd = box.scrollTop < this.top ? gap <= 1 : this.isFollowing || gap < NEAR_PX;
      this.isFollowing = isAtEnd && !this.pause;
      this.note(box);
    },
    onPointerDown: () => {
      this.isPressed = true;
    },
    onPointerMove: ({ clientX, clientY, buttons }: PointerEvent) => {
      const { rest } = this;
      if (rest && Math.hypot(clientX - rest.x, clientY - rest.y) > TREMOR_PX) this.rest = null;
      if (!buttons) this.isPressed = false;
    },
    onPointerLeave: ({ pointerType }: PointerEvent) => {
      // A finger leaves with every tap, and may come down on the same place again.
      if (pointerType !== "touch") this.rest = null;
      this.isPressed = false;
    },
    onKeyDownCapture: () => {
      this.isPressed = false;
    },
    onFocusIn: ({ target }: FocusEvent) => {
      // Scrolling between a press and its release would take the button away from the pointer.
      if (this.isPressed) return;
      if ((target as Element).matches(".proposal :is(button, input, textarea)")) {
        this.attend(target as Element);
      } else this.attended = null;
    },
    /** Typing can make a card grow, however its field got the focus. */
    onInput: ({ target }: Event) => {
      this.attend(target as Element);
    },
    onClickCapture: (event: MouseEvent) => {
      const target = event.target as Element;
      const control = target.closest(".acts");
      this.isPressed = false;
      if (event.detail > 0) this.rest = { x: event.clientX, y: event.clientY, control };
      if (target.matches(".undo")) this.attend(target.closest(".proposal"));
      else if (event.detail > 0) this.attended = null;
      else if (
        event.isTrusted &&
        control?.matches(".card button:not(.mild)") &&
        this.attend(control)
      ) {
        event.stopPropagation(); // The card had been scrolled away, so this key only shows it.
      }
      if (control) this.opener = null;
      // A question that closes uncovers buttons, and changes no size.
      if (target.closest(".confirm")) requestAnimationFrame(this.keepUp);
    },
    /** What the reader has just opened should stay where they look. */
    onClick: ({ target }: MouseEvent) => {
      const control = (target as Element).closest("summary, [aria-expanded], .more");
      if (!control) return;
      const opens = control.matches("details:not([open]) > summary, [aria-expanded=true]");
      [this.opener, this.isFollowing] = [opens ? control : null, false];
      this.cardTop = null;
    },
  };

  /** Brings a card into view with this part of it. True if that took more than a nudge. */
  private attend(part: Element | null) {
    const { box } = this;
    const card = part?.closest<HTMLElement>(".proposal");
    if (!box || !part || !card) return false;
    if (card.offsetHeight > box.clientHeight) {
      box.closest(".main")?.querySelector(".differences[open]")?.removeAttribute("open");
    }
    const before = box.scrollTop;
    [this.attended, this.opener, this.isFollowing] = [part, null, false];
    this.keepUp();
    return Math.abs(box.scrollTop - before) > NEAR_PX;
  }

  private holdCards(box: HTMLElement) {
    if (this.cardTop === null) return;
    const shift = (firstCardTop(box) ?? this.cardTop) - this.cardTop;
    if (Math.abs(shift) >= 1) box.scrollTop += shift;
  }

  /** Cards open at the first one's top, or buttons would show whose arguments do not. */
  private stopAtCard(box: HTMLElement) {
    const card = this.isPauseShown ? null : box.querySelector(".card");
    const hidden = card ? box.getBoundingClientRect().top - card.getBoundingClientRect().top : 0;
    if (hidden > 0) box.scrollTop -= hidden + MARGIN_PX;
    [this.isPauseShown, this.isFollowing] = [true, false];
  }

  /** No button that acts comes to lie under a pointer that has not moved since its last click. */
  private stepAside(box: HTMLElement, rest: Rest) {
    const shift = clearance(box, rest);
    const unscrollable = shift - box.scrollTop;
    if (shift > 0) box.scrollTop -= shift;
    if (unscrollable > 0) this.setHeadroom(this.headroom + unscrollable);
  }

  private setHeadroom(pixels: number) {
    const content = this.box?.firstElementChild as HTMLElement | undefined;
    if (pixels !== this.headroom) content?.style.setProperty("margin-top", `${pixels}px`);
    this.headroom = pixels;
  }

  private note(box: HTMLElement) {
    this.top = box.scrollTop;
    const cardTop = this.pause ? firstCardTop(box) : null;
    this.cardTop = cardTop !== null && cardTop < box.clientHeight ? cardTop : null;
    if (this.pause) markCutCards(box);
    this.setAway(!this.isFollowing && this.gap(box) > (this.pause ? FOOTER_PX : NEAR_PX));
  }

  private gap(box: Element) {
    return box.scrollHeight - box.scrollTop - box.clientHeight;
  }
}

/** `pause` names the turn's present wait for decisions, and is null when nothing waits. */
export function useFollowing(pause: string | null) {
  const scroller = useRef<HTMLDivElement>(null);
  const [isAway, setAway] = useState(false);
  const follower = useMemo(() => new Follower(setAway), []);
  useLayoutEffect(() => {
    const box = scroller.current;
    follower.box = box;
    const observer = new ResizeObserver(follower.keepUp);
    for (const element of [box, box?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    follower.setPause(pause);
    // The cards are drawn after this, and may happen to leave the height as it was.
    const frame = requestAnimationFrame(follower.keepUp);
    return () => cancelAnimationFrame(frame);
  }, [pause]);
  return { scroller, isAway, follower };
}
