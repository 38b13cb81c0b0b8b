import { samePrincipal } from "../../aws/arn";
import type { Cluster } from "../../aws/eks";
import { UserError } from "../../core/errors";
import type { Intent, Plan } from "../../core/resource";
import { adviceOn } from "./config-map/advice";
import { callerAtRisk } from "./config-map/hazards";
import { type MergeRequest, merge } from "./config-map/merge";
import { lockout } from "./config-map/safety";
import { Snapshot } from "./config-map/snapshot";
import { grantsOf, loginInWords } from "./grants";
import type { Args, Outputs } from "./schema";

export interface Live {
  readonly callerArn: string;
  readonly cluster: Cluster | undefined;
  /** Unset while the cluster has no endpoint. */
  readonly awsAuth: Snapshot | undefined;
  /** The principals that have an access entry. */
  readonly accessEntries: readonly string[];
}

export function mergeRequest({ args, claim }: Intent<Args>, releasing: boolean): MergeRequest {
  return { ...args, claim, releasing, grants: releasing ? [] : grantsOf(args) };
}

export function callerIsSafe({ cluster, accessEntries, callerArn }: Live): boolean {
  return cluster?.authenticationMode === "API" || accessEntries.some((arn) => samePrincipal(arn, callerArn));
}

export function plan(live: Live, intent: Intent<Args, Outputs>): Plan {
  const { args } = intent;
  if (live.cluster?.authenticationMode === "API") {
    throw new UserError(
      "the cluster's authentication mode is API, in which EKS ignores aws-auth. Grant access with access entries " +
        "(aws.eks.AccessEntry), which this version does not manage.",
    );
  }
  if (args.backend === "accessEntries" || [...args.roleMappings, ...args.userMappings].some((m) => m.policies.length)) {
    throw new UserError("this version does not manage access entries or their policies. Use aws.eks.AccessEntry.");
  }
  const current = live.awsAuth ?? new Snapshot();
  const request = mergeRequest(intent, false);
  const { next, changes } = merge(current, request);
  const warnings = adviceOn(current, request.grants, live.accessEntries);

  const guarded = next !== current && !args.allowLockout && !callerIsSafe(live);
  const risk = guarded ? callerAtRisk(current, next, live.callerArn) : undefined;
  if (risk && !risk.after) throw lockout(live.callerArn, undefined);
  if (risk?.after) {
    warnings.push(`The caller will have ${loginInWords(risk.after)}. That is refused unless RBAC keeps it an admin.`);
  }
  return { changes, warnings };
}
