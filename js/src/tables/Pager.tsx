import { useRef } from "preact/hooks";
import { Icon } from "../ui/Icon";
import type { ControlsProps } from "./Controls";

const SIZES = [10, 100, 1000];

export function Pager({
  total,
  choice,
  choose,
}: Pick<ControlsProps, "total" | "choice" | "choose">) {
  const { start, size } = choice;
  const smallest = useRef(size).current;
  if (total <= smallest) return null;
  const end = Math.min(start + size, total);
  const [from, to, all] = [start + 1, end, total].map((number) => number.toLocaleString("en"));

  // A disabled button would drop the keyboard's focus at the last page.
  const step = (label: string, next: number, extra: string) => (
    <button
      type="button"
      class={`icon-button ${extra}`}
      aria-label={label}
      title={label}
      aria-disabled={next < 0 || next >= total}
      onClick={() => next >= 0 && next < total && choose({ ...choice, start: next })}
    >
      <Icon name="chevron" />
    </button>
  );
  return (
    <span class="pager">
      {step("Previous page", start - size, "flipped")}
      {step("Next page", start + size, "")}
      <span aria-live={start ? "polite" : "off"}>{`${from}–${to} of ${all}`}</span>
      <select
        aria-label="Rows on a page"
        value={size}
        onChange={({ currentTarget }) =>
          choose({ ...choice, start: 0, size: +currentTarget.value })
        }
      >
        {SIZES.filter((each) => each >= smallest).map((each) => (
          <option key={each} value={each}>{`${each.toLocaleString("en")} rows`}</option>
        ))}
      </select>
    </span>
  );
}
