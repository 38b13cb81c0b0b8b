import { isRole, principalKey } from "../../../aws/arn";
import type { Aws } from "../../../aws/connection";
import { listAccessEntries } from "../../../aws/eks";
import { findPrincipal, MISSING, type Principal } from "../../../aws/iam";
import type { EksCluster } from "../../../cluster/access";
import { inBatches } from "../../../core/batches";
import { MINUTE } from "../../../core/duration";
import { DeniedError, Obstacle } from "../../../core/errors";
import { digest } from "../../../core/values";
import { concerned, mappedBefore, type Request } from "../request";
import { describeEntry, NEW_PRINCIPAL_GRACE, readEntry } from "./client";
import { inexpressible } from "./declared";
import { principalProblem } from "./eligibility";
import { type Entries, type Entry, type IamFacts, NO_ENTRIES } from "./entry";
import { wantedEntries } from "./spelling";
import { mayBelongTo } from "./tags";

/** The search for an owner's entries finds only what earlier runs left, so one process can reuse its reads. */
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
  const changedAt = new Map<string, number>();
  const read = async (arn: string): Promise<Entry | undefined> => {
    const isNamed = named.has(principalKey(arn));
    if (isNamed && needed) return readEntry(aws, cluster.name, arn);
    if (!isNamed && !search) return undefined;
    const { tags = {}, modifiedAt } =
      (await describeEntry(aws, cluster.name, arn, isNamed ? undefined : SEARCH_MAX_AGE)) ?? {};
    if (modifiedAt) changedAt.set(principalKey(arn), modifiedAt.getTime());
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
    const iam = await lookUpWanted(aws, request, found);
    for (const entry of found) changedAt.set(principalKey(entry.principalArn), entry.changedAt);
    const result = { listed: listed.filter(exists), read: entries, changedAt, inIam: existingPrincipals(iam), iam };
    if (!aws.run.readOnly) retryIfIamLags(result, request);
    return result;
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

export async function lookUpPrincipals(aws: Aws, arns: readonly string[]): Promise<IamFacts> {
  // A session's ARN has its role's key but cannot be looked up, so it must not take the role's place.
  const iamArns = arns.filter((arn) => /^arn:[^:]+:iam:/i.test(arn));
  const distinct = [...new Map(iamArns.map((arn) => [principalKey(arn), arn])).values()];
  const answers = await readEach(distinct, async (arn) => [principalKey(arn), await findPrincipal(aws, arn)] as const);
  return { account: aws.account, principals: new Map(answers) };
}

function existingPrincipals({ principals }: IamFacts): Map<string, Principal> {
  return new Map(
    [...principals].flatMap(([key, found]) => (found && found !== MISSING ? [[key, found] as const] : [])),
  );
}

/** Looks up every wanted role, since it may be newer than its entry, and the users that have no entry yet. */
function lookUpWanted(aws: Aws, { backend, declared }: Request, found: readonly Entry[]): Promise<IamFacts> {
  const wanted = backend === "accessEntries" ? declared : [];
  const existing = new Set(found.map(({ principalArn }) => principalKey(principalArn)));
  const isNew = (arn: string): boolean => !existing.has(principalKey(arn));
  const arns = wanted.map(({ principal }) => principal).filter((arn) => isRole(arn) || isNew(arn));
  return lookUpPrincipals(aws, arns);
}

/**
 * For a while after a principal is created, IAM may show none of that name, or the deleted one that it replaces. If
 * that could explain every entry that cannot be created, this throws an `Obstacle`, so that the apply asks again.
 */
function retryIfIamLags(entries: Entries & { readonly iam: IamFacts }, request: Request): void {
  const { read, iam } = entries;
  const refused = [...wantedEntries(entries, request).values()]
    .filter(({ principalArn, type }) => !read.has(principalArn) && principalProblem(principalArn, type, iam))
    .map(({ principalArn }) => principalArn);
  const mayAppear = (arn: string): boolean => {
    const found = iam.principals.get(principalKey(arn));
    return found === MISSING || (!!found && read.has(found.arn));
  };
  if (refused.length === 0 || !refused.every(mayAppear) || inexpressible(request.declared).length > 0) return;
  const shown = refused.map((arn) => iam.principals.get(principalKey(arn)));
  const namesakes = shown.flatMap((found) => (found && found !== MISSING ? found.arn : []));
  const advice =
    namesakes.length > 0
      ? `It has ${namesakes.join(", ")}. An access entry needs the full path and exact spelling.`
      : "An access entry needs a principal that exists. Create it, or remove its mapping.";
  throw new Obstacle(`IAM does not have ${refused.join(", ")}`, { advice, grace: NEW_PRINCIPAL_GRACE });
}

export async function readEach<T>(
  arns: readonly string[],
  read: (arn: string) => Promise<T | undefined>,
): Promise<T[]> {
  const results: (T | undefined)[] = [];
  for (const batch of inBatches(arns, READS_AT_ONCE)) results.push(...(await Promise.all(batch.map(read))));
  return results.filter((result) => result !== undefined);
}
