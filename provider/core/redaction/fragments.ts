/** A part of a text, from `start` up to but not including `end`. */
export type Span = readonly [start: number, end: number];

/** Shorter parts of a secret occur in other text by chance. */
export const SHORTEST_FRAGMENT = 8;

/** Finds the parts that a text shares with any of some others, in a time that hardly depends on how many those are. */
export class FragmentIndex {
  /** Of every window of `SHORTEST_FRAGMENT` characters, sorted. A set of strings would take ten times the memory. */
  private readonly hashes: Float64Array;

  constructor(texts: readonly string[]) {
    this.hashes = new Float64Array(texts.reduce((sum, text) => sum + windowsIn(text), 0));
    let count = 0;
    for (const text of texts) for (let at = 0; at < windowsIn(text); at++) this.hashes[count++] = hashAt(text, at);
    this.hashes.sort();
  }

  /** The longest spans whose every character is in a known window. */
  spansIn(text: string): Span[] {
    const spans: [number, number][] = [];
    for (let at = 0; at < windowsIn(text) && this.hashes.length > 0; at++) {
      if (!this.has(hashAt(text, at))) continue;
      const last = spans.at(-1);
      if (last && at <= last[1]) last[1] = at + SHORTEST_FRAGMENT;
      else spans.push([at, at + SHORTEST_FRAGMENT]);
    }
    return spans;
  }

  private has(hash: number): boolean {
    let [low, high] = [0, this.hashes.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.hashes[middle] ?? hash) < hash) low = middle + 1;
      else high = middle;
    }
    return this.hashes[low] === hash;
  }
}

function windowsIn(text: string): number {
  return Math.max(0, text.length - SHORTEST_FRAGMENT + 1);
}

/** Two multiplicative hashes make 52 bits, so that even a megabyte of secrets does not match by accident. */
function hashAt(text: string, start: number): number {
  let low = 0x811c9dc5;
  let high = 0x9e3779b9;
  for (let at = start; at < start + SHORTEST_FRAGMENT; at++) {
    low = Math.imul(low ^ text.charCodeAt(at), 0x01000193);
    high = Math.imul(high ^ (high >>> 15) ^ text.charCodeAt(at), 0x85ebca6b);
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}
