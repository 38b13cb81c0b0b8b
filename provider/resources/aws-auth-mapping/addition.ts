import { principalKey } from "../../aws/arn";
import { findPrincipal } from "../../aws/iam";
import { ClusterAccess, type EksCluster, type Seen } from "../../cluster/access";
import { DeniedError } from "../../core/errors";
import type { Resource } from "../../core/legacy";
import type { Refusal } from "../../core/plan";
import { awsAuthMapping } from ".";
import { readEntry } from "./access-entries/client";
import { whyDead } from "./access-entries/entry";
import { usesAccessEntries } from "./backend";
import { type Declared, declaredBy } from "./declared";
import type { LiveAccess } from "./live";
import { type Access, accessInWords, STANDARD, sameAccess, standardAccess, subjectOf } from "./model/access";
import { placeOf } from "./model/effective";
import type { AccessPlan } from "./plan";
import type { Proposal } from "./proposal";
import type { CompletedWrites, Memory } from "./request";
import type { Args, Outputs } from "./schema";

/** What each declared principal's access entry gives. An entry that the caller may not read is left out. */
type AccessEntriesByArn = ReadonlyMap<string, Access | "dead">;

interface Observed {
  readonly seen: Seen<LiveAccess>;
  readonly accessEntries: AccessEntriesByArn;
}

/**
 * The resource behind `auth add`. `AwsAuthMapping` only warns when its entry in aws-auth is overridden. This one fails,
 * because the command would otherwise report access that the principal does not get.
 */
export const accessAddition: Resource<Args, Outputs, Memory, Observed, AccessPlan, CompletedWrites> = {
  ...awsAuthMapping,
  isGone: ({ seen }) => awsAuthMapping.isGone?.(seen) ?? false,
  outcome: ({ seen }, intent) => awsAuthMapping.outcome(seen, intent),

  async observe(run) {
    const seen = await awsAuthMapping.observe(run);
    const declared = new Set(declaredBy(run.args).map(({ principal }) => principalKey(principal)));
    const arns = (seen.found?.entries.listed ?? []).filter((arn) => declared.has(principalKey(arn)));
    if (arns.length === 0 || usesAccessEntries(run.args, seen.found?.mode)) return { seen, accessEntries: new Map() };
    const access = await ClusterAccess.openEks(run);
    return { seen, accessEntries: await access.retry("reading access", (eks) => readAccessEntries(eks, arns)) };
  },

  plan({ seen, accessEntries }, goal, intent) {
    const plan = awsAuthMapping.plan(seen, goal, intent);
    const { proposal, refusals = [] } = plan;
    if (proposal?.request.backend !== "configMap") return plan;
    const overridden = proposal.request.declared.flatMap((each) => refusalsFor(each, proposal, accessEntries));
    return overridden.length > 0 ? { changes: [], refusals: [...overridden, ...refusals] } : plan;
  },
};

async function readAccessEntries({ aws, cluster }: EksCluster, arns: readonly string[]): Promise<AccessEntriesByArn> {
  const found = new Map<string, Access | "dead">();
  try {
    for (const arn of arns) {
      const [entry, inIam] = await Promise.all([readEntry(aws, cluster.name, arn), findPrincipal(aws, arn)]);
      found.set(arn, !entry || whyDead(entry, inIam) ? "dead" : entry);
    }
  } catch (error) {
    if (!(error instanceof DeniedError)) throw error;
  }
  return found;
}

function refusalsFor(
  { principal, mapping, entry }: Declared,
  proposal: Proposal,
  accessEntries: AccessEntriesByArn,
): Refusal[] {
  const grants = proposal.after.grantsOf(principal).flatMap((grant) => {
    const read = grant.source === "accessEntries" ? accessEntries.get(grant.principal) : undefined;
    return read === "dead" ? [] : [{ ...grant, access: read ?? grant.access }];
  });
  const [effective] = grants;
  if (!effective || (effective.source !== "accessEntries" && !effective.sso)) return [];
  const anyName = entry.type === STANDARD && entry.username === undefined;
  const wanted = standardAccess({ ...mapping, username: (anyName && effective.access?.username) || mapping.username });
  if (sameAccess(effective.access, wanted)) return [];
  const lines = [
    `${subjectOf(principal)} has an ${placeOf(effective)} that overrides this one, so it would not log in as asked.`,
    `there:  ${effective.access ? accessInWords(effective.access) : "not known, which takes eks:DescribeAccessEntry"}`,
    `wanted: ${accessInWords(wanted)}`,
    effective.sso
      ? "Edit that entry with kubectl."
      : "Change that entry with --backend accessEntries, or remove it first.",
  ];
  return [{ message: lines.join("\n  ") }];
}
