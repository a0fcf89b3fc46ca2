// STIX Two Math without its hints and its alphabets that formulas do not use, which halves it.
import { readFileSync } from "node:fs";

export const FONT_PACKAGE = "node_modules/@fontsource/stix-two-math";

const RANGES = [
  [0x20, 0x17f], // Latin
  [0x2c6, 0x3ff], // Accents and Greek
  [0x2000, 0x23ff], // Punctuation, letterlike symbols, arrows and operators
  [0x25a0, 0x27ff], // Shapes, and long arrows
  [0x2900, 0x2aff], // More arrows and operators
  [0x1d400, 0x1d7ff], // Italic, bold and script letters
];

export async function mathFont() {
  const { default: subset } = await import("subset-font");
  const codes = RANGES.flatMap(([from, to]) =>
    Array.from({ length: to - from + 1 }, (_, at) => from + at),
  );
  const font = readFileSync(`${FONT_PACKAGE}/files/stix-two-math-latin-400-normal.woff2`);
  return subset(font, String.fromCodePoint(...codes), { targetFormat: "woff2", noHinting: true });
}
