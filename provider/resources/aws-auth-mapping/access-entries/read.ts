import { canonicalArn } from "../../../aws/arn";
import type { Aws } from "../../../aws/connection";
import { inBatches } from "../../../core/batches";
import { MINUTE } from "../../../core/duration";
import { grantsOf } from "../grants";
import type { MappingRun } from "../schema";
import { describeEntry, readEntry } from "./client";
import type { Entry } from "./decision";
import type { Entries } from "./plan";
import { mayBelongTo } from "./tags";

/** A scan only finds what earlier runs left, so the mappings of one run can share it. */
const SCAN_MAX_AGE = MINUTE;
export const READS_AT_ONCE = 8;

/** Of the `existing` entries, reads the `wanted` ones and those that this owner has claims on. */
export async function readEntries(
  aws: Aws,
  { args, claim, prior, operation }: MappingRun,
  existing: readonly string[],
  wanted: ReadonlyMap<string, unknown>,
): Promise<Entries> {
  const keyOf = (arn: string): string => canonicalArn(arn).toLowerCase();
  const declared = grantsOf(args).map(({ principal }) => principal);
  const likely = new Set([...declared, ...(prior?.outputs.principals ?? [])].map(keyOf));
  // A diff trusts the state for what the resource owns. Anything that writes also finds what a killed run left.
  const scan = !prior || operation === "apply" || operation === "destroy";
  const isOwn = async (arn: string): Promise<boolean> => {
    const isLikely = likely.has(keyOf(arn));
    if (!isLikely && !scan) return false;
    const entry = await describeEntry(aws, args.clusterName, arn, isLikely ? undefined : SCAN_MAX_AGE);
    return mayBelongTo(entry?.tags ?? {}, claim);
  };
  const read = async (arn: string): Promise<Entry | undefined> =>
    wanted.has(arn) || (await isOwn(arn)) ? readEntry(aws, args.clusterName, arn) : undefined;

  const entries = new Map<string, Entry>();
  for (const batch of inBatches(existing, READS_AT_ONCE)) {
    for (const entry of await Promise.all(batch.map(read))) if (entry) entries.set(entry.principalArn, entry);
  }
  return entries;
}
