import { z } from "zod";
import { awsArguments, clusterName } from "../aws/arguments";
import { accountOf, isRole, principalKey } from "../aws/arn";
import type { Aws } from "../aws/connection";
import { type Lookup, listPrincipals } from "../aws/iam";
import { type EntryList, type ListKey, RefusedKey } from "../aws-auth";
import type { ClusterPlace } from "../causes/commands";
import { ClusterAccess, type EksCluster } from "../cluster/access";
import { commonArguments } from "../core/arguments";
import { both } from "../core/paging";
import type { Task } from "../core/resource";
import type { Run } from "../core/run";
import { type Entry, type IamFacts, whyDead } from "../resources/aws-auth-mapping/access-entries/entry";
import { lookUpPrincipals, readAllEntries } from "../resources/aws-auth-mapping/access-entries/read";
import { KEYS, type KeyedMatch, type ParsedAwsAuth } from "../resources/aws-auth-mapping/config-map/parsed";
import { AwsAuthStore } from "../resources/aws-auth-mapping/config-map/store";
import { EffectiveAccess, type Grant } from "../resources/aws-auth-mapping/model/effective";
import { tryEndpoint } from "../resources/aws-auth-mapping/observe/endpoint";
import { subject } from "../resources/aws-auth-mapping/schema";

/** Up to this many roles, or users, take no longer to ask for by name than a large account takes to list. */
const LIST_ABOVE = 40;

export const grantsArgs = z.strictObject({ clusterName, ...awsArguments, ...commonArguments });

export type GrantsArgs = z.output<typeof grantsArgs>;

export const grantsTask: Task<GrantsArgs> = { args: grantsArgs, afterFailure: "Nothing was changed.", subject };

/** Everything that grants access to a cluster. */
export interface ClusterGrants {
  /** For the commands that a fix prints. */
  readonly place: ClusterPlace;
  readonly mode: string;
  readonly awsAuth: ParsedAwsAuth | undefined;
  readonly entries: readonly Entry[];
  /** A check that needs one of the following is skipped without it. */
  readonly partition?: string | undefined;
  readonly iam?: IamFacts | undefined;
  /** The users and groups that role bindings name. */
  readonly bound?: Readonly<Record<"users" | "groups", ReadonlySet<string>>> | undefined;
}

/** One entry of aws-auth, with the list that holds it. */
export interface Line extends KeyedMatch {
  readonly list: EntryList;
}

/** Reads aws-auth and every access entry, and then whatever `readMore` needs to judge them. */
export async function readGrants<More extends object = object>(
  run: Run<GrantsArgs>,
  readMore?: (eks: EksCluster, grants: ClusterGrants) => Promise<More>,
): Promise<ClusterGrants & More> {
  const access = await ClusterAccess.openEks(run);
  const grants = await access.retry("reading access", async (eks) => {
    const mode = eks.cluster.authenticationMode;
    const read = (): Promise<ParsedAwsAuth> => AwsAuthStore.of(eks).read(0);
    // EKS ignores aws-auth in API mode, so an unreachable endpoint is not waited for.
    const reading = mode === "API" ? tryEndpoint(eks, read).then(({ value }) => value) : read();
    const [awsAuth, entries] = await both(reading, readAllEntries(eks));
    if (!awsAuth) run.warn("aws-auth could not be read, and is left out. EKS ignores it in API mode.");
    const place = { name: eks.cluster.name, identity: eks.aws.session.identity };
    return { place, mode, partition: eks.cluster.arn.split(":")[1], awsAuth, entries };
  });
  const more = readMore && (await access.retry("checking principals", (eks) => readMore(eks, grants)));
  return Object.assign(grants, more);
}

/**
 * Asks IAM about the principals, through its listings if they are many. One that a listing lacks is asked for by name,
 * so a listing that is denied or cut short never makes a principal seem deleted.
 */
export async function lookUpMany(aws: Aws, arns: readonly string[]): Promise<IamFacts> {
  const inAccount = [...new Set(arns.map(principalKey))].filter((key) => accountOf(key) === aws.account);
  const byKind = Map.groupBy(inAccount, (key) => (isRole(key) ? "roles" : "users"));
  const listings = [...byKind].map(([kind, keys]) => (keys.length > LIST_ABOVE ? listPrincipals(aws, kind) : []));
  const listed = new Map((await Promise.all(listings)).flat().map((each) => [principalKey(each.arn), each]));
  const { account, principals } = await lookUpPrincipals(
    aws,
    arns.filter((arn) => !listed.has(principalKey(arn))),
  );
  return { account, principals: new Map([...listed, ...principals]) };
}

export function inIam({ iam }: Pick<ClusterGrants, "iam">, arn: string): Lookup {
  return iam?.principals.get(principalKey(arn));
}

/** Who can log in, now or in another authentication mode. Pure. */
export function effectiveAccessOf(grants: Omit<ClusterGrants, "place">, mode = grants.mode): EffectiveAccess {
  const alive = grants.entries
    .filter((entry) => !whyDead(entry, inIam(grants, entry.principalArn)))
    .toSorted((a, b) => a.createdAt - b.createdAt);
  const accessEntries = new Map(alive.map((entry) => [entry.principalArn, entry]));
  return new EffectiveAccess({ mode, accessEntries, awsAuth: grants.awsAuth?.lists });
}

/** Goes through aws-auth in the order of its keys and their lines. */
export function flatMapLines<T>(
  awsAuth: ParsedAwsAuth | undefined,
  ofLine: (line: Line) => T | T[],
  ofUnreadable: (key: ListKey, refusal: RefusedKey) => T | T[],
): T[] {
  return KEYS.flatMap((key) => {
    const list = awsAuth?.read(key);
    if (list instanceof RefusedKey) return ofUnreadable(key, list);
    return list?.entries.flatMap((entry, index) => ofLine({ key, index, entry, list })) ?? [];
  });
}

/** The entry of aws-auth that the authenticator takes for `principal` in place of this one, if it takes another. */
export function shadowOf(access: EffectiveAccess, principal: string, { key, index }: Line): Grant | undefined {
  const first = access.grantsOf(principal).find(({ source }) => source !== "accessEntries");
  return first?.source === key && first.index === index ? undefined : first;
}
