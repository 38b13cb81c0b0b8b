import { z } from "zod";
import { MISSING } from "../../aws/iam";
import { quotedEks } from "../../causes/commands";
import type { EksCluster } from "../../cluster/access";
import { orUserError, UserError } from "../../core/errors";
import type { Task } from "../../core/resource";
import type { Run } from "../../core/run";
import { flag } from "../../core/wording";
import { type Entry, type IamFacts, whyDead } from "../../resources/aws-auth-mapping/access-entries/entry";
import { ownersIn } from "../../resources/aws-auth-mapping/access-entries/tags";
import { principalId } from "../../resources/aws-auth-mapping/config-map/ledger";
import { NODE_KINDS, policyName, STANDARD, subjectOf } from "../../resources/aws-auth-mapping/model/access";
import type { EffectiveAccess } from "../../resources/aws-auth-mapping/model/effective";
import { COMMAND_LIMIT, tryEndpoint } from "../../resources/aws-auth-mapping/observe/endpoint";
import { managedRoles } from "../../resources/aws-auth-mapping/observe/guards";
import {
  type ClusterGrants,
  effectiveAccessOf,
  type GrantsArgs,
  grantsArgs,
  grantsTask,
  inIam,
  lookUpMany,
  readGrants,
} from "../grants";
import { otherAdmins } from "./admins";
import { apiModeFindings } from "./api-mode";
import { arnFault } from "./arns";
import { awsAuthFindings } from "./aws-auth";
import { bySeverity, type Fault, type Finding, findingOf, type Report } from "./findings";
import { loginFaults } from "./logins";
import { type AdminSubject, adminSubjects, type Binding, boundNames, readBindings, readRoles } from "./rbac";

interface Row {
  readonly principal: string;
  readonly username: string;
  readonly groups: readonly string[];
  readonly owners: readonly string[];
}

/** `--json` prints this and `Audit`, so no field may be renamed. */
export interface Listing {
  readonly authenticationMode: string;
  readonly awsAuth: readonly (Row & { readonly key: string; readonly line: number })[];
  readonly accessEntries: readonly (Row & Pick<Entry, "type" | "policies">)[];
}

export type Audit = Pick<Listing, "authenticationMode"> & Report;

/** Who may log in. A damaged record of ownership is a finding, and must not hide the entries. */
export function listingOf({ mode, awsAuth, entries }: ClusterGrants): Listing {
  const ownersOf = (claims: readonly { readonly owner: string }[] | UserError = []): string[] =>
    claims instanceof UserError ? [] : claims.map(({ owner }) => owner);
  // A damaged annotation is parsed again each time that it is asked for, so it is asked for once.
  const claims = orUserError(() => awsAuth?.claims);
  return {
    authenticationMode: mode,
    awsAuth: (awsAuth?.all() ?? []).map(({ key, entry: { line, principal, sso, username, groups } }) => ({
      key,
      line,
      principal: principal || (sso ? `sso:${sso.accountId}/${sso.permissionSetName}` : ""),
      username,
      groups,
      owners: ownersOf(claims instanceof UserError ? claims : claims?.get(principalId(key, principal))),
    })),
    accessEntries: entries.map(({ principalArn: principal, type, username = "", groups, policies, tags }) => {
      return { principal, type, username, groups, policies, owners: ownersOf(orUserError(() => ownersIn(tags))) };
    }),
  };
}

const PRINCIPAL =
  /^arn:aws[a-z-]*:(iam::\d{12}:(root$|role\/|user\/)|sts::\d{12}:(assumed-role|federated-user)\/)[^\s*]*$/;
const ADMIN_HINT = 'must be the ARN of an IAM role or user, such as "arn:aws:iam::111122223333:role/name"';

const auditArgs = grantsArgs.extend({
  admins: z
    .array(z.string().regex(PRINCIPAL, ADMIN_HINT))
    .optional()
    .describe("The roles and users that may be administrators. Any other is a problem, EKS's own roles aside."),
});

type AuditArgs = z.output<typeof auditArgs>;

export const auditTask: Task<AuditArgs> = { ...grantsTask, args: auditArgs };

/** Finds the problems. It also reads IAM and RBAC if the caller is allowed to, and with `admins` it must read RBAC. */
export async function audit(run: Run<AuditArgs>): Promise<Audit> {
  const { admins } = run.args;
  const grants = await readGrants(run, async (eks, read) => {
    const readRbac = async (): Promise<[Binding[], AdminSubject[]]> => {
      const [bindings, roles] = await Promise.all([readBindings(eks), admins ? readRoles(eks) : []]);
      return [bindings, adminSubjects(bindings, roles, read.mode)];
    };
    const [iam, rbac] = await Promise.all([lookUp(eks, read), tryEndpoint(eks, readRbac, COMMAND_LIMIT)]);
    if (!("problem" in rbac)) return { iam, bound: boundNames(rbac.value[0]), subjects: rbac.value[1] };
    if (admins) throw new UserError(`who is an administrator cannot be told without reading RBAC: ${rbac.problem}`);
    run.warn(`Role bindings could not be listed, so an entry that grants nothing may be missed: ${rbac.problem}`);
    return { iam, bound: undefined, subjects: [] };
  });
  const { problems, warnings } = reportOn(grants);
  const others = admins ? otherAdmins(grants, grants.subjects, admins) : [];
  return { authenticationMode: grants.mode, problems: [...problems, ...others], warnings };
}

/** Who would lose access at the switch to `API` mode. */
export function auditApiMode(run: Run<GrantsArgs>): Promise<Audit> {
  return readGrants(run, async (eks, grants) => {
    if (grants.mode === "API") return bySeverity([]);
    const [iam, nodes] = await Promise.all([lookUp(eks, grants), managedRoles(eks)]);
    return bySeverity(apiModeFindings({ ...grants, iam }, { callerArn: eks.aws.callerArn, nodes }));
  }).then(({ mode, problems, warnings }) => ({ authenticationMode: mode, problems, warnings }));
}

function lookUp({ aws }: EksCluster, { mode, partition, awsAuth, entries }: ClusterGrants): Promise<IamFacts> {
  const mapped = mode === "API" ? [] : (awsAuth?.all() ?? []).map(({ entry }) => entry.principal);
  const valid = mapped.filter((arn) => !arnFault(arn, partition));
  return lookUpMany(aws, [...valid, ...entries.map(({ principalArn }) => principalArn)]);
}

const AUTO_NODE_POLICY = "AmazonEKSAutoNodePolicy";

/** What is broken, or does not mean what it seems to. Pure. */
export function reportOn(grants: ClusterGrants): Report {
  const access = effectiveAccessOf(grants);
  return bySeverity([...awsAuthFindings(grants, access), ...accessEntryFindings(grants, access), ...damage(grants)]);
}

function damage({ awsAuth, entries }: ClusterGrants): Finding[] {
  const records = [orUserError(() => awsAuth?.ledger), ...entries.map(({ tags }) => orUserError(() => ownersIn(tags)))];
  const fix = "Restore the record of owners, or remove it and adopt the entries again.";
  return records.flatMap((record, at): Finding[] => {
    const principal = entries[at - 1]?.principalArn;
    return record instanceof UserError ? [{ kind: "ownership", principal, message: record.message, fix }] : [];
  });
}

/** Finds access entries that are dead, or that cannot give what they seem to. */
function accessEntryFindings(grants: ClusterGrants, access: EffectiveAccess): Finding[] {
  return grants.entries.flatMap((entry) => {
    const principal = entry.principalArn;
    return faultsOf(entry, grants, access).map((fault) =>
      findingOf({ ...fault, problem: `access entry of ${subjectOf(principal)}: ${fault.problem}` }, { principal }),
    );
  });
}

function faultsOf(entry: Entry, grants: ClusterGrants, access: EffectiveAccess): Fault[] {
  const { principalArn, type, username = "", groups, policies } = entry;
  const found = inIam(grants, principalArn);
  const newest = access.of(principalArn);
  const successor = newest?.source === "accessEntries" && newest.principal !== principalArn && newest.principal;
  const dead = whyDead(entry, found) ?? (successor && `${successor} has taken that role's name`);
  const principal = flag("principalArn", principalArn);
  if (dead) {
    const again = found === MISSING || successor ? "" : ", and create it again";
    const fix = `Delete it with ${quotedEks(grants.place, "delete-access-entry", principal)}${again}.`;
    return [{ kind: "deadEntry", problem: `${dead}, so it lets nobody in`, fix }];
  }
  const policyNames = Object.keys(policies).map(policyName);
  if (type === NODE_KINDS.auto.type && !policyNames.includes(AUTO_NODE_POLICY)) {
    const problem = `it lacks ${AUTO_NODE_POLICY}, which the nodes of Auto Mode need`;
    const policy = flag("policyArn", `arn:${grants.partition}:eks::aws:cluster-access-policy/${AUTO_NODE_POLICY}`);
    const add = quotedEks(grants.place, "associate-access-policy", principal, policy, "--access-scope type=cluster");
    return [{ kind: "node", problem, fix: `Add it with ${add}.` }];
  }
  if (type !== STANDARD) return [];
  return loginFaults(principalArn, { username, groups }, grants.bound).flatMap((fault) => {
    if (fault.kind !== "grantsNothing") return fault.kind === "username" ? [] : [fault];
    const fix = "Associate an access policy, or give it a group that is bound.";
    return policyNames.length > 0 ? [] : [{ ...fault, problem: `it has no policy, and ${fault.problem}`, fix }];
  });
}
