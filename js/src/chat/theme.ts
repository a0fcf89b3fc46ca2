import { useLayoutEffect, useState } from "preact/hooks";

type Theme = "light" | "dark";

function hostTheme(host: HTMLElement): Theme {
  const { body, documentElement: html } = document;
  if (body.dataset.jpThemeLight) return body.dataset.jpThemeLight === "true" ? "light" : "dark";
  // VS Code, Colab and marimo. VS Code puts widgets on white even in its dark themes.
  const named = [body.dataset.vscodeThemeKind, html.getAttribute("theme"), body.dataset.theme];
  const name = named.find((value) => /dark|light|contrast/.test(value ?? ""));
  if (name) return name.includes("light") ? "light" : "dark";
  const [red = 0, green = 0, blue = 0] = getComputedStyle(host).color.match(/[\d.]+/g) ?? [];
  return Number(red) + Number(green) + Number(blue) > 450 ? "dark" : "light";
}

export function useHostTheme(host: HTMLElement) {
  const [theme, setTheme] = useState(() => hostTheme(host));
  useLayoutEffect(() => {
    const update = () => setTheme(hostTheme(host));
    const observer = new MutationObserver(update);
    for (const element of [document.body, document.documentElement]) {
      observer.observe(element, { attributes: true });
    }
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.addEventListener("change", update);
    // The host has no colour until it is in the page.
    const frame = requestAnimationFrame(update);
    return () => {
      observer.disconnect();
      scheme.removeEventListener("change", update);
      cancelAnimationFrame(frame);
    };
  }, [host]);
  return theme;
}
