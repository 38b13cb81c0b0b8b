import { createHash } from "node:crypto";

/** Numbers in [0, 1) that depend on the seed alone, so that a failing run can be repeated. */
export function seededRandom(seed: number): () => number {
  let counter = 0;
  return () => createHash("sha256").update(`${seed}:${counter++}`).digest().readUInt32BE() / 2 ** 32;
}
