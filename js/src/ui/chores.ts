// Work that can wait, such as colouring code. A little is done after each frame, the newest first,
// since a transcript shows its end.
import { soon } from "./later";

const BUDGET_MS = 6;
/** The kernel sends a burst as a message every 33 ms, or less often when it is short of CPU. */
const LULL_MS = 120;

const chores: { work?(): void }[] = [];
let isScheduled = false;
let burst: Promise<void> | undefined;
let lastBurstAt = 0;
let spentInBurstMs = 0;

/** Says that text is coming faster than anyone reads. Chores wait until that has stopped. */
export function noteBurst() {
  lastBurstAt = performance.now();
  burst ??= (async () => {
    for (let left = LULL_MS; left > 0; left = lastBurstAt + LULL_MS - performance.now()) {
      await new Promise((resolve) => setTimeout(resolve, left));
    }
    [burst, spentInBurstMs] = [undefined, 0];
  })();
}

export async function burstEnd() {
  await burst;
}

/** Does small work at once, unless much of it has come with one burst. Then it is a chore. */
export function doPromptly(work: () => void) {
  if (spentInBurstMs > BUDGET_MS) return void addChore(work);
  const start = performance.now();
  work();
  if (burst) spentInBurstMs += performance.now() - start;
}

/** Returns the function that cancels it. */
export function addChore(work: () => void) {
  const chore: (typeof chores)[number] = { work };
  chores.push(chore);
  schedule();
  return () => {
    chore.work = undefined;
  };
}

async function schedule() {
  if (isScheduled || chores.length === 0) return;
  isScheduled = true;
  await burst;
  requestAnimationFrame(() => soon(doSome));
}

async function doSome() {
  const deadline = performance.now() + BUDGET_MS;
  try {
    // Preact draws in a microtask, so awaiting counts what a chore has changed.
    while (chores.length > 0 && !burst && performance.now() < deadline) {
      await chores.pop()?.work?.();
    }
  } finally {
    isScheduled = false;
    schedule();
  }
}
