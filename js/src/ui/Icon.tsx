import type { ButtonHTMLAttributes } from "preact";

/** Strokes on a 16-unit grid. */
const PATHS = {
  alert: "M8 2 1.8 13h12.4zM8 6.5v3M8 11.3v.1",
  attach:
    "M13.3 7.6 8.2 12.7a3.3 3.3 0 0 1-4.7-4.7l5.3-5.3a2.2 2.2 0 0 1 3.1 3.1l-5.2 5.3a1.1 1.1 0 0 1-1.6-1.6l4.7-4.7",
  check: "m3 8.5 3.3 3.3L13 4.5",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  close: "m4 4 8 8M12 4l-8 8",
  code: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  copy: "M6 5.5h7.5v8H6zM10 5.5v-3H2.5v8H6",
  down: "M8 3v10M3.5 8.5 8 13l4.5-4.5",
  download: "M8 2.5V10M5 7l3 3 3-3M2.5 11v2.5h11V11",
  expand: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5l-4 4M2.5 13.5l4-4",
  file: "M3.5 2h5.5l3.5 3.5V14h-9zM9 2v3.5h3.5",
  fork: "M4.5 2.5v11M11.5 2.5V5c0 2.5-7 2.5-7 6M9.5 4.2l2-1.9 2 1.9",
  image: "M2.5 3h11v10h-11zM2.5 11l3.5-3.5 5 5.5M10.5 6v.1",
  list: "M2.5 4h11M2.5 8h11M2.5 12h7",
  note: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  out: "M5 11l6-6M6 4.5h5.5V10",
  pause: "M6 4v8M10 4v8",
  pencil: "M2.5 13.5l.7-3.2L11 2.5 13.5 5l-7.8 7.8zM9.5 4 12 6.5",
  plus: "M8 3v10M3 8h10",
  retry: "M13.2 9.5a5.4 5.4 0 1 1-1-4.9L13.5 6M13.5 2.5V6H10",
  settings: "M2.5 5h6M12 5h1.5M2.5 11H4M7.5 11h6M8.5 3.3H12v3.4H8.5zM4 9.3h3.5v3.4H4z",
  shield: "M8 1.8 3 3.6V8c0 3 2 5.2 5 6.2 3-1 5-3.2 5-6.2V3.6z",
  shrink: "M13.5 6.5h-4v-4M2.5 9.5h4v4M9.5 6.5l4-4M6.5 9.5l-4 4",
  spinner: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  stop: "M5 5h6v6H5z",
  table: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 3v10",
  swap: "M2.5 5.5h10M10 3l2.5 2.5L10 8M13.5 10.5h-10M6 8l-2.5 2.5L6 13",
  thumb:
    "M5 7.5 7.5 2C9 2 9.5 3 9.2 4.2L8.8 6.5H13c.8 0 1.2.7 1 1.4l-1.2 4.6c-.2.6-.6 1-1.3 1H5zM5 7.5H2.2v6H5",
  timeline: "M2.5 4h6M5 8h8.5M8 12h4",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  up: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

type Props = { icon: IconName; label: string; class?: string } & Pick<
  ButtonHTMLAttributes,
  "onClick" | "disabled" | "aria-pressed" | "aria-expanded"
>;

export function IconButton({ icon, label, class: extra = "", ...rest }: Props) {
  return (
    <button type="button" class={`icon-button ${extra}`} aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
