/** One measurement. With a target, a miss fails the benchmark. */
export interface Figure {
  what: string;
  value: number;
  unit?: string;
  atMost?: number;
}

export function percentile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))] ?? Number.NaN;
}

/** Prints the figures, and says whether all met their targets. */
export function report(figures: Figure[]): boolean {
  const missed = ({ value, atMost }: Figure) => atMost !== undefined && !(value <= atMost);
  for (const figure of figures) {
    const { what, value, unit = "", atMost } = figure;
    const target = atMost === undefined ? "" : `at most ${atMost}: ${missed(figure) ? "MISSED" : "met"}`;
    console.log(`  ${what.padEnd(72)}${`${Number(value.toFixed(2))} ${unit}`.padEnd(14)}${target}`);
  }
  return !figures.some(missed);
}
