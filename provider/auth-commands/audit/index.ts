import { z } from "zod";
import { awsArguments, clusterName } from "../../aws/arguments";
import { ClusterAccess, type EksCluster } from "../../cluster/access";
import { commonArguments } from "../../core/arguments";
import type { Task } from "../../core/resource";
import type { Run } from "../../core/run";
import { lookUpPrincipals, readAllEntries } from "../../resources/aws-auth-mapping/access-entries/read";
import { AwsAuthStore } from "../../resources/aws-auth-mapping/config-map/store";
import { tryEndpoint } from "../../resources/aws-auth-mapping/observe/endpoint";
import { managedRoles } from "../../resources/aws-auth-mapping/observe/nodes";
import { subject } from "../../resources/aws-auth-mapping/schema";
import { apiModeFindings } from "./api-mode";
import { arnFault } from "./arns";
import { readBoundSubjects } from "./bindings";
import { bySeverity, reportOn } from "./findings";
import { listingOf } from "./listing";
import type { Audit, ClusterGrants } from "./types";

const args = z.strictObject({ clusterName, ...awsArguments, ...commonArguments });

type Args = z.output<typeof args>;

export const auditTask: Task<Args> = { args, afterFailure: "Nothing was changed.", subject };

/** Lists who may log in, and finds the problems. It also reads IAM and RBAC if the caller is allowed to. */
export async function audit(run: Run<Args>): Promise<Audit> {
  const grants = await readGrants(run);
  const access = await ClusterAccess.openEks(run);
  const [iam, bound] = await access.retry("checking principals", (eks) =>
    Promise.all([lookUp(eks, grants), readBoundSubjects(eks)]),
  );
  if ("problem" in bound) {
    run.warn(`Role bindings could not be listed, so an entry that grants nothing may be missed: ${bound.problem}`);
  }
  return auditOf({ ...grants, iam, bound: bound.value });
}

/** Builds the listing and the findings from what was read. */
export function auditOf(grants: ClusterGrants): Audit {
  return { authenticationMode: grants.mode, ...listingOf(grants), ...reportOn(grants) };
}

/** Who would lose access at the switch to `API` mode. */
export async function auditApiMode(run: Run<Args>): Promise<Omit<Audit, "awsAuth" | "accessEntries">> {
  const grants = await readGrants(run);
  if (grants.mode === "API") return { authenticationMode: grants.mode, problems: [], warnings: [] };
  const access = await ClusterAccess.openEks(run);
  return access.retry("checking principals", async (eks) => {
    const [iam, nodes] = await Promise.all([lookUp(eks, grants), managedRoles(eks)]);
    const findings = apiModeFindings({ ...grants, iam }, { callerArn: eks.aws.callerArn, nodes });
    return { authenticationMode: grants.mode, ...bySeverity(findings) };
  });
}

/** Reads aws-auth and every access entry. */
export async function readGrants(run: Run<Args>): Promise<ClusterGrants> {
  const access = await ClusterAccess.openEks(run);
  return access.retry("reading access", async (eks) => {
    const mode = eks.cluster.authenticationMode;
    const read = (): ReturnType<AwsAuthStore["read"]> => AwsAuthStore.of(eks).read(0);
    // EKS ignores aws-auth in API mode, so an unreachable endpoint is not waited for.
    const awsAuth = mode === "API" ? (await tryEndpoint(eks, read)).value : await read();
    if (!awsAuth) run.warn("aws-auth could not be read, and is left out. EKS ignores it in API mode.");
    return { mode, partition: eks.cluster.arn.split(":")[1], awsAuth, entries: await readAllEntries(eks) };
  });
}

function lookUp(
  { aws }: EksCluster,
  { mode, partition, awsAuth, entries }: ClusterGrants,
): Promise<ClusterGrants["iam"]> {
  const mapped = mode === "API" ? [] : (awsAuth?.all() ?? []).map(({ entry }) => entry.principal);
  const valid = mapped.filter((arn) => !arnFault(arn, partition));
  return lookUpPrincipals(aws, [...valid, ...entries.map(({ principalArn }) => principalArn)]);
}
