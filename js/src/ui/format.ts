export function duration(seconds: number) {
  if (seconds < 0.9995) return `${Math.round(Math.max(0, seconds) * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function count(number: number, noun: string) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function fileSize(bytes: number) {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** Epoch seconds in local time, such as "at 14:05:09", with the date unless that is today. */
export function moment(seconds: number) {
  const date = new Date(seconds * 1000);
  const time = `at ${date.toLocaleTimeString()}`;
  return isToday(date)
    ? time
    : `on ${date.toLocaleDateString(undefined, { dateStyle: "medium" })} ${time}`;
}

/** Without the suffix by which the kernel puts a hidden secret back when the text is sent. */
export function unmarked(text: string) {
  return text.replace(/(?<=\[hidden\])\{[0-9a-f]{8}\}/g, "");
}

/** Epoch seconds as the time if that is today, and otherwise as the date. */
export function day(seconds: number) {
  const date = new Date(seconds * 1000);
  return isToday(date)
    ? date.toLocaleTimeString(undefined, { timeStyle: "short" })
    : date.toLocaleDateString(undefined, { dateStyle: "medium" });
}

function isToday(date: Date) {
  return date.toDateString() === new Date().toDateString();
}
