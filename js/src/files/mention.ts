// Finds a word that begins with @, and the variables that it may mean.
import type { Variable } from "../protocol";

const MOST_OPTIONS = 50;
const LONGEST_NAME = 200;
/** The @ of an e-mail address follows a letter, and so is none. */
const BEFORE = /(?<![^\s([{"“「、。，])@(\p{ID_Continue}*)$/u;
const AFTER = /^\p{ID_Continue}* ?/u;

export function mentionAt(text: string, caret: number) {
  const typed = BEFORE.exec(text.slice(Math.max(0, caret - LONGEST_NAME), caret))?.[1];
  if (typed === undefined || typed.length === LONGEST_NAME - 1) return null;
  const rest = AFTER.exec(text.slice(caret))?.[0] ?? "";
  return { typed, start: caret - typed.length - 1, end: caret + rest.length };
}

/** The exact name comes first, then those that begin so, then those with a word that does. */
export function matching(variables: Variable[], typed: string) {
  const wanted = typed.toLowerCase();
  const ranks = [
    (name: string) => name === typed,
    (name: string) => name.toLowerCase().startsWith(wanted),
    (name: string) => name.toLowerCase().includes(`_${wanted}`),
  ];
  const found = ranks.flatMap((fits) => variables.filter(({ name }) => fits(name)));
  return [...new Set(found)].slice(0, MOST_OPTIONS);
}
