// Hooks for requests to the kernel.
import { useEffect, useRef, useState } from "preact/hooks";

/** Runs one request at a time, so that a double click acts once. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  const isRunning = useRef(false);
  async function run(request: () => Promise<unknown>) {
    if (isRunning.current) return false;
    isRunning.current = true;
    setState({ isBusy: true });
    try {
      await request();
      setState({});
      return true;
    } catch (error) {
      setState({ error: (error as Error).message });
      return false;
    } finally {
      isRunning.current = false;
    }
  }
  return { ...state, run, clear: () => state.error && setState({}) };
}

/** Asks again when `inputs` change, and keeps the old value until the new one has come. */
export function useQuery<Value>(request: () => Promise<Value>, inputs: unknown[]) {
  const [state, setState] = useState<{ value?: Value; error?: string }>({});
  useEffect(() => {
    let isWanted = true;
    request().then(
      (value) => isWanted && setState({ value }),
      (error: Error) => isWanted && setState({ error: error.message }),
    );
    return () => {
      isWanted = false;
    };
  }, inputs);
  return state;
}
