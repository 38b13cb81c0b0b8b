import { hash } from "node:crypto";

/** Numbers in [0, 1) that depend on the seed alone, so that a failing run can be repeated. */
export function seededRandom(seed: number): () => number {
  let counter = 0;
  return () => hash("sha256", `${seed}:${counter++}`, "buffer").readUInt32BE() / 2 ** 32;
}
