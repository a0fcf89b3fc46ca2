import type { ComponentChildren } from "preact";

export function isSafeUrl(url: string | null): url is string {
  return /^(https?|mailto):/i.test(url ?? "");
}

interface Props {
  href: string | null;
  children: ComponentChildren;
  class?: string;
  title?: string;
}

/** Every link goes through here. One with another scheme is only its text. */
export function ExternalLink({ href, children, ...rest }: Props) {
  if (!isSafeUrl(href)) return <span {...rest}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer" {...rest}>
      {children}
    </a>
  );
}
