import type { Resource } from "../core/resource";
import { LOADERS } from "./by-kind";

/** Every host serves this list. */
export const resources: readonly Resource[] = Object.values(LOADERS).map((load) => load());
