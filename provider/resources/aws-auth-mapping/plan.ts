import { samePrincipal } from "../../aws/arn";
import type { Cluster } from "../../aws/eks";
import { UserError } from "../../core/errors";
import type { Intent, Plan } from "../../core/resource";
import { adviceOn } from "./config-map/advice";
import { type CallerAtRisk, callerAtRisk } from "./config-map/hazards";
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

/** Throws if aws-auth cannot do what is asked. Otherwise gives the warnings that hold whatever is to change. */
export function review({ cluster, awsAuth, accessEntries }: Live, args: Args): string[] {
  if (cluster?.authenticationMode === "API") {
    throw new UserError(
      "the cluster's authentication mode is API, in which EKS ignores aws-auth. Grant access with access entries " +
        "(aws.eks.AccessEntry), which this version does not manage.",
    );
  }
  if (args.backend === "accessEntries" || [...args.roleMappings, ...args.userMappings].some((m) => m.policies.length)) {
    throw new UserError("this version does not manage access entries or their policies. Use aws.eks.AccessEntry.");
  }
  const warnings = awsAuth ? adviceOn(awsAuth, grantsOf(args), accessEntries) : [];
  if (args.backend === "auto" && cluster?.authenticationMode === "API_AND_CONFIG_MAP") {
    warnings.push(
      "The cluster's authentication mode is API_AND_CONFIG_MAP. Move these mappings to access entries before the " +
        'one-way switch to API, after which EKS ignores aws-auth. Set backend: "configMap" to silence this.',
    );
  }
  return warnings;
}

export function plan(live: Live, intent: Intent<Args, Outputs>): Plan {
  const advice = review(live, intent.args);
  const current = live.awsAuth ?? new Snapshot();
  const { next, changes, warnings } = merge(current, mergeRequest(intent, false));
  const guarded = next !== current && !intent.args.allowLockout && !callerIsSafe(live);
  const risk = guarded ? callerAtRisk(current, next, live.callerArn) : undefined;
  return { changes, warnings: [...advice, ...warnings, ...(risk ? [foresee(risk, live.callerArn)] : [])] };
}

/** Throws if the lock-out is certain. Otherwise only RBAC can tell, and apply asks it. */
function foresee({ after, throughAccount }: CallerAtRisk, callerArn: string): string {
  if (throughAccount) return "The caller's account will not be mapped. That is refused if its admin access needs that.";
  if (after) return `The caller will have ${loginInWords(after)}. That is refused unless RBAC keeps it an admin.`;
  throw lockout(callerArn, undefined);
}
