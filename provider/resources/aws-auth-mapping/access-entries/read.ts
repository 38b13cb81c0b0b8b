import { principalKey } from "../../../aws/arn";
import { listAccessEntries } from "../../../aws/eks";
import { findRole, type Role } from "../../../aws/iam";
import type { EksCluster } from "../../../cluster/access";
import { inBatches } from "../../../core/batches";
import { MINUTE } from "../../../core/duration";
import { DeniedError } from "../../../core/errors";
import { digest } from "../../../core/values";
import { concerned, mappedBefore, type Request } from "../request";
import { describeEntry, readEntry } from "./client";
import { type Entries, type Entry, NO_ENTRIES } from "./entry";
import { mayBelongTo } from "./tags";

/** A search only finds what earlier runs left, so the mappings of one process can share it. */
const SEARCH_MAX_AGE = MINUTE;
const READS_AT_ONCE = 8;

export function listingDigest(listed: readonly string[]): string {
  return digest(listed.toSorted().join(" "));
}

/** Reads the entries that the request names. With `search` it describes all the others too, to find this owner's. */
export async function readEntries(eks: EksCluster, request: Request, search: boolean): Promise<Entries> {
  const { aws, cluster } = eks;
  const { backend, claimant, done, only, namedBackend } = request;
  if (cluster.authenticationMode === "CONFIG_MAP" || (only && namedBackend === "configMap")) return NO_ENTRIES;
  const needed = backend === "accessEntries" || only !== undefined || mappedBefore(request) === "accessEntries";
  const named = new Set([...concerned(request), ...(done?.found ?? []).map(principalKey)]);
  const read = async (arn: string): Promise<Entry | undefined> => {
    const isNamed = named.has(principalKey(arn));
    if (isNamed && needed) return readEntry(aws, cluster.name, arn);
    if (!isNamed && !search) return undefined;
    const { tags = {} } = (await describeEntry(aws, cluster.name, arn, isNamed ? undefined : SEARCH_MAX_AGE)) ?? {};
    const owners = [claimant, ...(isNamed ? request.takeOverFrom : []).map((owner) => ({ ...claimant, owner }))];
    return owners.some((owner) => mayBelongTo(tags, owner)) ? readEntry(aws, cluster.name, arn) : undefined;
  };

  let listed: string[] = [];
  try {
    listed = await listAccessEntries(aws, cluster.name);
    const found = await readEach(listed, read);
    const entries = new Map(found.map((entry) => [entry.principalArn, entry]));
    // A listing may go on showing an entry that has just been deleted.
    const exists = (arn: string): boolean => entries.has(arn) || !done?.entries.has(arn);
    return { listed: listed.filter(exists), read: entries, roles: await rolesOf(eks, request, found) };
  } catch (error) {
    // A mapping that has only used aws-auth needs no rights to access entries.
    if (needed || !(error instanceof DeniedError)) throw error;
    return { ...NO_ENTRIES, listed, denied: listed.length === 0 ? error.message : undefined };
  }
}

export async function readAllEntries({ aws, cluster }: EksCluster): Promise<Entry[]> {
  if (cluster.authenticationMode === "CONFIG_MAP") return [];
  return readEach(await listAccessEntries(aws, cluster.name), (arn) => readEntry(aws, cluster.name, arn));
}

async function rolesOf({ aws }: EksCluster, request: Request, found: readonly Entry[]): Promise<Map<string, Role>> {
  const wanted = new Set(
    request.backend === "accessEntries" ? request.declared.map(({ principal }) => principalKey(principal)) : [],
  );
  const arns = found.map(({ principalArn }) => principalArn).filter((arn) => wanted.has(principalKey(arn)));
  const roles = await readEach(arns, (arn) => findRole(aws, arn));
  return new Map(roles.map((role) => [principalKey(role.arn), role]));
}

async function readEach<T>(arns: readonly string[], read: (arn: string) => Promise<T | undefined>): Promise<T[]> {
  const results: (T | undefined)[] = [];
  for (const batch of inBatches(arns, READS_AT_ONCE)) results.push(...(await Promise.all(batch.map(read))));
  return results.filter((result) => result !== undefined);
}
