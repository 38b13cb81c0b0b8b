import { canonicalArn, samePrincipal } from "../../../aws/arn";
import type { Aws } from "../../../aws/connection";
import { rolesInUse } from "../../../aws/eks";
import type { Mapping } from "../../../aws-auth";
import { DeniedError, UserError } from "../../../core/errors";
import type { KubeClient } from "../../../kubernetes/client";
import { AccessObstacle } from "../../../kubernetes/errors";
import { type Login, loginInWords, principalId } from "../grants";
import { type CallerAtRisk, callerAtRisk, type NodeRoleAtRisk, nodeRolesAtRisk } from "./hazards";
import { type Merged, type MergeRequest, merge } from "./merge";
import type { Snapshot } from "./snapshot";

const REVIEWS = "/apis/authorization.k8s.io/v1";
/** Being an administrator, and being able to undo the change. */
const ABILITIES = [
  { verb: "*", group: "*", resource: "*" },
  { verb: "update", group: "", resource: "configmaps", namespace: "kube-system", name: "aws-auth" },
];

export interface Safeguards {
  readonly aws: Aws;
  readonly client: KubeClient;
  readonly clusterName: string;
  readonly allowLockout: boolean;
  /** The principals that have an access entry, and so do not log in through aws-auth. */
  readonly accessEntries: readonly string[];
}

export function lockout(callerArn: string, after: Login | undefined): UserError {
  const outcome = after ? `leave it with ${loginInWords(after)}` : "leave it unable to log in";
  return new UserError(
    `this would take away the admin access of ${canonicalArn(callerArn)}, which is making the change, and ${outcome}. ` +
      "Run it as another administrator, or set allowLockout: true.",
  );
}

/** The merge, without what would lock out the caller or live nodes: entries let go are kept, changes are refused. */
export async function mergeSafely(current: Snapshot, request: MergeRequest, guards: Safeguards): Promise<Merged> {
  const proposed = merge(current, request);
  if (proposed.next === current) return proposed;
  const wanted = new Set(request.grants.map(({ key, principal }) => principalId(key, principal)));
  const keep = new Map<string, string>();

  const needsAwsAuth = (arn: string): boolean => !guards.accessEntries.some((entry) => samePrincipal(entry, arn));
  const nodeRoles = nodeRolesAtRisk(current, proposed.next).filter(({ arn }) => needsAwsAuth(arn));
  for (const { arn, stillJoins, reason } of await nodeRolesInUse(guards, nodeRoles)) {
    const id = principalId("mapRoles", arn);
    if (!wanted.has(id)) keep.set(id, reason);
    else if (!stillJoins && !guards.allowLockout) {
      throw new UserError(`nodes could no longer log in as ${arn}, and ${reason}. Set allowLockout: true to go on.`);
    }
  }

  const { callerArn } = guards.aws;
  const guarded = !guards.allowLockout && needsAwsAuth(callerArn);
  const risk = guarded ? callerAtRisk(current, proposed.next, callerArn) : undefined;
  if (risk && (await losesAbilities(guards.client, risk))) {
    if (!request.releasing) throw lockout(callerArn, risk.after);
    keep.set(risk.id, "removing it would take away the admin access of whoever is running this destroy");
  }
  return keep.size > 0 ? merge(current, { ...request, keep }) : proposed;
}

async function nodeRolesInUse(
  { aws, clusterName }: Safeguards,
  roles: readonly NodeRoleAtRisk[],
): Promise<(NodeRoleAtRisk & { readonly reason: string })[]> {
  if (roles.length === 0) return [];
  try {
    const inUse = await rolesInUse(aws, clusterName);
    return roles.flatMap((role) => {
      const user = inUse.find(({ roleArn }) => samePrincipal(roleArn, role.arn));
      return user ? [{ ...role, reason: `${user.usedBy} uses it` }] : [];
    });
  } catch (error) {
    if (!(error instanceof DeniedError)) throw error;
    return roles.map((role) => ({ ...role, reason: `nodes may be using it (${error.message})` }));
  }
}

/** Asks RBAC, since other groups than `system:masters` can be bound to `cluster-admin`. In doubt the answer is yes. */
async function losesAbilities(client: KubeClient, { after, throughAccount }: CallerAtRisk): Promise<boolean> {
  const allows = async (resourceAttributes: object, login?: Mapping): Promise<boolean> => {
    const path = `${REVIEWS}/${login ? "" : "self"}subjectaccessreviews`;
    const subject = login && { user: login.username, groups: [...login.groups, "system:authenticated"] };
    const body = { spec: { resourceAttributes, ...subject } };
    const review = await client.request<{ status?: { allowed?: boolean } }>({ method: "POST", path, body });
    return review.status?.allowed === true;
  };
  if (!after && !throughAccount) return true;
  try {
    for (const ability of ABILITIES) {
      if (!(await allows(ability))) continue;
      if (throughAccount ? await allows(ability, throughAccount) : !(await allows(ability, after))) return true;
    }
    return false;
  } catch (error) {
    if (error instanceof AccessObstacle && error.status === 403) return true;
    throw error;
  }
}
