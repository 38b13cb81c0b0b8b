export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

const UNITS: Readonly<Record<string, number>> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/g;

export const DURATION = new RegExp(`^(?:${PART.source})+$`);

/** Milliseconds in text that matches `DURATION`. */
export function parseDuration(text: string): number {
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(PART)) total += Number(amount) * (UNITS[unit] ?? 0);
  return total;
}

export function formatDuration(ms: number): string {
  if (ms > 0 && ms < SECOND) return `${Math.floor(ms)}ms`;
  const parts: [number, string][] = [
    [Math.floor(ms / HOUR), "h"],
    [Math.floor((ms % HOUR) / MINUTE), "m"],
    [Math.floor((ms % MINUTE) / SECOND), "s"],
  ];
  return parts.map(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : "")).join("") || "0s";
}
