import { useView } from "../chat/view";
import type { Request } from "../protocol";
import { useAction } from "../ui/requests";

/** For a request that puts another conversation on screen. */
export function useChoice() {
  const view = useView();
  const action = useAction();
  async function choose(request: Request) {
    const isChosen = await action.run(() => view.store.request(request));
    if (isChosen) {
      view.sheet.value = view.refusal.value = null;
      view.focusNext();
    }
    return isChosen;
  }
  return { choose, error: action.error };
}
