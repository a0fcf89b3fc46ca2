/** Tells this page's requests and files from those of other pages. It is no secret. */
export function randomKey() {
  return Math.random().toString(36).slice(2);
}
