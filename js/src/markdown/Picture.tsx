import { useState } from "preact/hooks";
import { isSafeUrl } from "../ui/ExternalLink";
import { Icon } from "../ui/Icon";
import { isInlineImage } from "./parser";

/** A remote image loads only on a click, because its URL can carry data out. */
export function Picture({ url, label }: { url: string; label: string }) {
  const [allowed, allow] = useState<string>();
  if (allowed === url || isInlineImage(url)) {
    return <img src={url} alt={label} referrerpolicy="no-referrer" />;
  }
  const host = isSafeUrl(url) && URL.canParse(url) && new URL(url).host;
  if (!host) return label;
  return (
    <button type="button" class="button picture" title={url} onClick={() => allow(url)}>
      <Icon name="image" />
      {label || "Image"}
      <span class="muted">Load from {host}</span>
    </button>
  );
}
