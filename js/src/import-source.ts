/** Widgets load from blob URLs, so they cannot import their other parts by path. */
export function importSource<Module>(source: string): Promise<Module> {
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  return import(url).finally(() => URL.revokeObjectURL(url));
}
