import type { Aws } from "../aws/connection";
import {
  type Cluster,
  describeAddon,
  describeCluster,
  describeNodeGroup,
  type HealthIssue,
  issueInWords,
  listAddons,
  listNodeGroups,
  NOT_FOUND,
} from "../aws/eks";
import { notFound, unlessRefused } from "../aws/errors";
import { awsClock } from "../aws/service";
import { type ClusterPlace, ownCommand } from "../causes/commands";
import {
  type AddonFacts,
  addonIssueFix,
  clusterIssueFix,
  nodeGroupIssueFix,
  UNUSABLE_STATUS,
} from "../causes/health-issues";
import { hasEndpoint } from "../cluster/status";
import type { Clock } from "../core/clock";
import { formatDuration, MINUTE, SECOND } from "../core/duration";
import { counted } from "../core/text";
import type { Check } from "./check";
import { failure, type LayerReport, layerReport, type Problem, skipped, warning } from "./report";
import type { LayerCheck } from "./runner";

const NO_ANSWER = "Check HTTPS_PROXY and the route to AWS. If EKS is throttling, run again with a longer --timeout.";
const IN_PROGRESS = ["CREATING", "UPDATING", "DELETING"];

/** EKS refuses a signature whose date is further off than this. */
const TOLERANCE = 5 * MINUTE;
/** The `Date` header has whole seconds, and a reply takes time to arrive. */
const PRECISION = 2 * SECOND;

export const credentialsCheck: LayerCheck<true, true> = {
  layer: "credentials",
  fix: "Make `aws sts get-caller-identity` work with the same profile and region. If it hangs, check any credential_process, HTTPS_PROXY and the route to AWS.",
  async run(check) {
    const { callerArn, region, ignoredProfile } = await check.aws();
    const source = ignoredProfile ? ", from AWS_ACCESS_KEY_ID and not from the profile" : "";
    return { summary: `${callerArn} in ${region}${source}`, value: true };
  },
};

/** Even a refusal carries AWS's time, so this does not need credentials that work. */
export function clockReport(machine: Clock): LayerReport {
  const skew = awsClock(machine).machineAheadMs;
  if (skew === undefined) return skipped("clock", "it needs a reply from AWS, and none came");
  const size = Math.abs(skew);
  if (size <= PRECISION) return layerReport("clock", `within ${formatDuration(PRECISION)} of AWS's`);
  const rounded = formatDuration(Math.round(size / SECOND) * SECOND);
  const summary = `this machine is ${rounded} ${skew > 0 ? "ahead of" : "behind"} AWS`;
  if (size < MINUTE) return layerReport("clock", summary);
  const fix = `Turn on time synchronisation (NTP). eks-converge makes up for the difference, but from ${formatDuration(TOLERANCE)} on other tools' requests and kubectl's tokens can be refused.`;
  return layerReport("clock", summary, [(size < TOLERANCE ? warning : failure)(summary, fix)]);
}

export const clusterCheck: LayerCheck<true, Cluster> = {
  layer: "cluster",
  fix: NO_ANSWER,
  async run(check) {
    const aws = await check.aws();
    const cluster = await describeCluster(aws, check.run.args.clusterName);
    if (!cluster) {
      const { message, details } = notFound("cluster", aws);
      check.add(failure(message, details.advice ?? NO_ANSWER));
      return { summary: message };
    }
    const { status, version, authenticationMode, healthIssues } = cluster;
    const place = { name: cluster.name, identity: aws.session.identity };
    check.add(
      ...statusProblems(place, cluster),
      ...healthIssues.map((issue) => failure(issueInWords(issue), clusterIssueFix(issue, place, version))),
    );
    const summary = `${status}, version ${version}, authentication mode ${authenticationMode}`;
    return { summary, value: cluster };
  },
};

function statusProblems({ name, identity }: ClusterPlace, cluster: Cluster): Problem[] {
  const { status } = cluster;
  const wait = `Wait for it with \`${ownCommand(identity, "wait", name)}\`.`;
  const unusable = UNUSABLE_STATUS.get(status);
  if (unusable) return [failure(`its status is ${status}`, unusable)];
  if (!hasEndpoint(cluster)) return [failure("the cluster has no endpoint yet", wait)];
  return status === "UPDATING" ? [warning("an update is running", wait)] : [];
}

/** Node groups and add-ons have their status and health in the same shape. */
interface Managed {
  readonly status?: string | undefined;
  readonly serviceAccountRoleArn?: string | undefined;
  readonly health?: { readonly issues?: readonly HealthIssue[] | undefined } | undefined;
}

interface ManagedKind {
  readonly noun: string;
  fixOf(issue: HealthIssue, cluster: ClusterPlace, part: AddonFacts): string;
  list(aws: Aws, clusterName: string): Promise<string[]>;
  describe(aws: Aws, clusterName: string, name: string): Promise<Managed | undefined>;
}

const NODE_GROUPS: ManagedKind = {
  noun: "managed node group",
  fixOf: nodeGroupIssueFix,
  list: listNodeGroups,
  describe: describeNodeGroup,
};
const ADDONS: ManagedKind = { noun: "add-on", fixOf: addonIssueFix, list: listAddons, describe: describeAddon };

export const nodeGroupsCheck: LayerCheck<true> = { layer: "nodeGroups", fix: NO_ANSWER, run: checkAll(NODE_GROUPS) };
export const addonsCheck: LayerCheck<true> = { layer: "addons", fix: NO_ANSWER, run: checkAll(ADDONS) };

/** It needs only the cluster's name, so it also runs for a caller who may not describe the cluster. */
function checkAll(kind: ManagedKind): LayerCheck<true>["run"] {
  return async (check: Check) => {
    const aws = await check.aws();
    const { clusterName } = check.run.args;
    const names = await unlessRefused(NOT_FOUND, kind.list(aws, clusterName));
    if (!names) return { summary: "the cluster was not found", skipped: true };
    await check.readEach(names.toSorted(), async (name) => {
      const found = await kind.describe(aws, clusterName, name);
      return found ? managedProblems(kind, { name: clusterName, identity: aws.session.identity }, name, found) : [];
    });
    return { summary: counted(names.length, kind.noun) };
  };
}

function managedProblems({ fixOf }: ManagedKind, cluster: ClusterPlace, name: string, found: Managed): Problem[] {
  const { status, health, serviceAccountRoleArn: roleArn } = found;
  const state = `${name} is ${status ?? "without a status"}`;
  const issues = health?.issues ?? [];
  if (issues.length > 0) {
    return issues.map((issue) =>
      failure(`${state}. ${issueInWords(issue)}`, fixOf(issue, cluster, { name, status, roleArn })),
    );
  }
  if (status === "ACTIVE") return [];
  if (IN_PROGRESS.includes(status ?? "")) return [warning(state, "Wait until EKS has finished.")];
  return [failure(state, "EKS names no issue. Look for the cause in its updates and in CloudTrail, and try again.")];
}
