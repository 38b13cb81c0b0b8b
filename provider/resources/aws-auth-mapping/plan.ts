import { hasEndpoint } from "../../cluster/status";
import { ArgumentError, UserError } from "../../core/errors";
import type { Intent, Plan } from "../../core/legacy";
import { entryGrantsOf, inexpressible } from "./access-entries/access";
import { type EntriesRequest, planEntries } from "./access-entries/plan";
import { usesAccessEntries } from "./backend";
import { adviceOn } from "./config-map/advice";
import { loginOf } from "./config-map/hazards";
import { merge } from "./config-map/merge";
import { holdsClaims, mergeRequest, planAwsAuth } from "./config-map/plan";
import { Snapshot } from "./config-map/snapshot";
import { ADMIN_GROUP, grantsOf, type Login } from "./grants";
import type { Live } from "./observe";
import type { Args, Backend, Outputs } from "./schema";

const PLACES: Readonly<Record<Backend, string>> = { configMap: "aws-auth", accessEntries: "access entries" };
const MOVE_IN_TIME =
  'The cluster\'s authentication mode is API_AND_CONFIG_MAP. Move these mappings with backend: "accessEntries" before ' +
  'the one-way switch to API, after which EKS ignores aws-auth. Set backend: "configMap" to silence this.';

/** Throws if the backend cannot do what is asked. The mode is binding only once the cluster is up. */
function chooseBackend({ cluster }: Live, args: Args): Backend {
  const entries = usesAccessEntries(args, cluster?.authenticationMode);
  const mode = cluster && hasEndpoint(cluster) ? cluster.authenticationMode : undefined;
  if (!entries && mode === "API") {
    throw new UserError(
      'the cluster\'s authentication mode is API, in which EKS ignores aws-auth. Leave out "backend" to use access entries.',
    );
  }
  if (entries && mode === "CONFIG_MAP") {
    throw new UserError(
      "the cluster's authentication mode is CONFIG_MAP, which has no access entries or policies. Switch it to " +
        'API_AND_CONFIG_MAP, which cannot be undone, or leave out "policies" and "backend".',
    );
  }
  const problems = entries ? inexpressible(args) : [];
  if (problems.length > 0) throw new ArgumentError(problems);
  return entries ? "accessEntries" : "configMap";
}

/** What is asked of the access entries when access is to be in `backend`, or on a destroy nowhere. */
export function entriesRequest(live: Live, intent: Intent<Args>, backend: Backend | undefined): EntriesRequest {
  const { args, claim } = intent;
  const { awsAuth, callerArn } = live;
  const awsAuthCounts = live.cluster?.authenticationMode === "API_AND_CONFIG_MAP";
  const movesBack = backend === "configMap" && live.entries.size > 0;
  return {
    ...args,
    claim,
    callerArn,
    awsAuthCounts,
    releasing: backend === undefined,
    grants: backend === "accessEntries" ? entryGrantsOf(args, live.accessEntries) : new Map(),
    callerWithoutEntry: awsAuthCounts ? callerWithoutEntry(live) : undefined,
    fallback: movesBack && awsAuth ? merge(awsAuth, mergeRequest(intent, "grant")).next : undefined,
  };
}

/** In doubt an admin: aws-auth could not be reached, or the caller read it with the hidden rights of the creator. */
function callerWithoutEntry({ awsAuth, shutOut, callerArn, cluster }: Live): Login | undefined {
  if (shutOut || !cluster || !hasEndpoint(cluster)) return undefined;
  return (awsAuth && loginOf(awsAuth, callerArn)) ?? { username: callerArn, groups: [ADMIN_GROUP] };
}

type Part = ReturnType<typeof planAwsAuth>;

export interface AccessPlan extends Plan {
  readonly backend: Backend;
  readonly warnings: readonly string[];
}

export function plan(live: Live, intent: Intent<Args, Outputs>): AccessPlan {
  const { args, prior } = intent;
  const { awsAuth, callerArn } = live;
  const backend = chooseBackend(live, args);
  const decisions = planEntries(live.entries, entriesRequest(live, intent, backend));
  const entries: Part = {
    changes: [...decisions.values()].flatMap(({ change }) => change ?? []),
    warnings: [...decisions.values()].flatMap(({ warning }) => warning ?? []),
  };
  const remains = (arn: string): boolean => !decisions.has(arn) || decisions.get(arn)?.after !== undefined;
  const accessEntries = [...live.accessEntries, ...decisions.keys()].filter(remains);

  if (backend === "accessEntries") {
    const vacates = awsAuth && holdsClaims(awsAuth, intent, "vacate");
    const leaving = vacates ? planAwsAuth(awsAuth, intent, "vacate", { callerArn, accessEntries }) : undefined;
    return inOrder(backend, prior?.outputs.backend, entries, leaving);
  }
  const advice = awsAuth ? adviceOn(awsAuth, grantsOf(args), accessEntries) : [];
  if (args.backend === "auto" && live.cluster?.authenticationMode === "API_AND_CONFIG_MAP") advice.push(MOVE_IN_TIME);
  // With the entries as they are now: the caller's loss of one has been judged above.
  const { changes, warnings } = planAwsAuth(awsAuth ?? new Snapshot(), intent, "grant", live);
  return inOrder(backend, prior?.outputs.backend, { changes, warnings: [...advice, ...warnings] }, entries);
}

function inOrder(backend: Backend, stored: Backend | undefined, granting: Part, leaving: Part | undefined): AccessPlan {
  const other = backend === "configMap" ? "accessEntries" : "configMap";
  const removals = (leaving?.changes ?? []).map((change) => `${change} (in ${PLACES[other]})`);
  const move =
    stored === other || removals.length > 0 ? [`~ move access from ${PLACES[other]} to ${PLACES[backend]}`] : [];
  return {
    backend,
    changes: [...move, ...granting.changes, ...removals],
    warnings: [...granting.warnings, ...(leaving?.warnings ?? [])],
  };
}
