import { samePrincipal } from "../../../aws/arn";
import type { Aws } from "../../../aws/connection";
import { rolesInUse } from "../../../aws/eks";
import { DeniedError, UserError } from "../../../core/errors";
import { loginOf } from "../config-map/hazards";
import type { Snapshot } from "../config-map/snapshot";
import { ADMIN_GROUP, type Login, NODE_GROUP } from "../grants";
import { type Access, isAdminPolicy, STANDARD } from "./access";
import type { Decision, Entry } from "./decision";
import { originIn } from "./tags";

/** An entry overrides aws-auth for its principal, so making one and deleting one can both take access away. */
export interface Surroundings {
  readonly callerArn: string;
  readonly allowLockout: boolean;
  /** Whether EKS still reads aws-auth. */
  readonly awsAuthCounts: boolean;
  /** Who the caller is while it has no entry, if anyone. */
  readonly callerWithoutEntry: Login | undefined;
  /** aws-auth as it will be when entries are deleted, if access is moving there. */
  readonly fallback: Snapshot | undefined;
}

/** With the admin policy as the group that it stands for. */
function asLogin({ username = "", groups, policies }: Access): Login {
  const admin = Object.entries(policies).some(([arn, scope]) => isAdminPolicy(arn) && scope.length === 0);
  return { username, groups: admin ? [...groups, ADMIN_GROUP] : groups };
}

/** What the caller is left with, if that may be less. RBAC is not asked, so any group or chosen name may matter. */
export function callerLoses(
  entry: Entry | undefined,
  { after }: Decision,
  { callerArn, callerWithoutEntry, fallback }: Surroundings,
): { readonly left: Login | undefined } | undefined {
  const had = entry ? asLogin(entry) : callerWithoutEntry;
  const left = after ? asLogin(after) : fallback && loginOf(fallback, callerArn);
  if (!had || left?.groups.includes(ADMIN_GROUP) || (entry && !after && isHalfMade(entry))) return undefined;
  const renamed = had.username !== left?.username && !samePrincipal(had.username, callerArn);
  return renamed || had.groups.some((group) => !left?.groups.includes(group)) ? { left } : undefined;
}

/** An entry that never got its admin policy only stands in the way of what aws-auth gives. */
function isHalfMade({ tags, policies }: Entry): boolean {
  const origin = originIn(tags);
  const awaited = Object.keys(origin?.policies ?? {}).some(isAdminPolicy);
  return origin?.entry === "made" && awaited && Object.keys(policies).length === 0;
}

/** Guards the roles of live node groups and Fargate profiles. It lists them once, and only if it must. */
export class NodeGuard {
  private inUse: ReturnType<typeof rolesInUse> | undefined;

  constructor(
    private readonly aws: Aws,
    private readonly clusterName: string,
    private readonly surroundings: Surroundings,
  ) {}

  /** Why an entry that is let go must stay. Throws if it is wanted in a form that would shut nodes out. */
  async check(arn: string, entry: Entry | undefined, { actions, after }: Decision): Promise<string | undefined> {
    const { fallback, awsAuthCounts, allowLockout } = this.surroundings;
    const deletes = entry && entry.type !== STANDARD && actions.some(({ to }) => to === "delete");
    if (deletes && !after) {
      const stillJoins = fallback && loginOf(fallback, arn)?.groups.includes(NODE_GROUP);
      return stillJoins ? undefined : this.useOf(arn, true);
    }
    const overrides = !entry && after?.type === STANDARD && awsAuthCounts && arn.includes(":role/");
    const reason = !allowLockout && (deletes || overrides) && (await this.useOf(arn, !overrides));
    if (!reason) return undefined;
    throw new UserError(`nodes could no longer log in as ${arn}, and ${reason}. Set allowLockout: true to go on.`);
  }

  private async useOf(arn: string, assumeIfDenied: boolean): Promise<string | undefined> {
    try {
      this.inUse ??= rolesInUse(this.aws, this.clusterName);
      const user = (await this.inUse).find(({ roleArn }) => samePrincipal(roleArn, arn));
      return user && `${user.usedBy} uses it`;
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error;
      return assumeIfDenied ? `nodes may be using it (${error.message})` : undefined;
    }
  }
}
