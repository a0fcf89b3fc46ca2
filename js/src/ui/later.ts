// Ways to put work off. Each returns a function that cancels it.

/** Unlike a timer, a message is not slowed down when the tab is hidden. */
export function soon(work: () => void) {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    work();
  };
  port2.postMessage(null);
  return () => port1.close();
}

export function after(milliseconds: number, work: () => void) {
  if (milliseconds === 0) return soon(work);
  const id = setTimeout(work, Math.ceil(milliseconds));
  return () => clearTimeout(id);
}

/** Safari has no idle callbacks. */
export function whenIdle(work: () => void) {
  if (typeof requestIdleCallback === "undefined") return soon(work);
  const id = requestIdleCallback(work, { timeout: 1000 });
  return () => cancelIdleCallback(id);
}
