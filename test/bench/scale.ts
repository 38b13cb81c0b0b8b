import type { Figure } from "./report";
import { measure as measureClusters } from "./scale-clusters";
import { measure as measureEntries } from "./scale-entries";

export async function measure(): Promise<Figure[]> {
  return [...(await measureClusters()), ...(await measureEntries())];
}
