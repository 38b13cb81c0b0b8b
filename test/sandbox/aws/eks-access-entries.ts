import type * as sdk from "@aws-sdk/client-eks";
import type { ClusterState, Clusters, StoredAccessEntry } from "./clusters";
import { page, pageBy } from "./eks-page";
import { firstId, type Iam, isAllowed, withoutPath } from "./iam";
import type { Routes } from "./rest-json";
import { AwsError, type Context } from "./service";

type Named = { clusterName: string | undefined; principalArn: string | undefined };

const ENTRY = "/clusters/{clusterName}/access-entries/{principalArn}";
const POLICY = /:cluster-access-policy\/AmazonEKS(ClusterAdmin|Admin|AdminView|Edit|View|AutoNode)Policy$/;
const TYPE = /^(STANDARD|EC2|EC2_LINUX|EC2_WINDOWS|FARGATE_LINUX|HYBRID_LINUX|HYPERPOD_LINUX)$/;
const RESERVED = /^(system|eks|aws|amazon|iam):/;
const PRINCIPAL = /^arn:[\w-]+:iam::\d{12}:(root|(role|user)\/.+)$/;
const TAG_TEXT = /^[\p{L}\p{N} +=._:/@-]*$/u;

function refuseIf(wrong: unknown, message: string, code = "InvalidParameterException"): void {
  if (wrong) throw new AwsError(400, code, message);
}

const missing = (what: string) =>
  new AwsError(404, "ResourceNotFoundException", `The specified ${what} could not be found.`);

function checkLogin(type: string, username = "", groups: string[] = []): void {
  refuseIf(type !== "STANDARD" && (username || groups.length), `Type ${type} takes no username or groups.`);
  refuseIf(RESERVED.test(username), "The username starts with a reserved prefix.");
  refuseIf(/^[^:]*\{\{SessionName/.test(username), "The username needs a colon before the session name.");
  for (const group of groups) refuseIf(RESERVED.test(group), `The group name ${group} is invalid.`);
}

/** For an action that IAM checks besides the one that is named after the call. */
function requireAction({ caller }: Context, action: string, resource: string): void {
  if (isAllowed(caller.principal, action)) return;
  const message = `User: ${caller.arn} is not authorized to perform: ${action} on resource: ${resource}`;
  throw new AwsError(403, "AccessDeniedException", message);
}

function checkTags(tags: Record<string, string>): Record<string, string> {
  refuseIf(Object.keys(tags).length > 50, "A resource can have 50 tags.", "BadRequestException");
  for (const [key, value] of Object.entries(tags)) {
    const fits = key.length <= 128 && value.length <= 256 && !key.startsWith("aws:");
    refuseIf(!fits || !TAG_TEXT.test(key + value), `The tag ${key} is invalid.`, "BadRequestException");
  }
  return tags;
}

/** As EKS shows it. Tests may store an entry with no more than its principal. */
function shown(cluster: ClusterState, { policies: _, principalId: __, ...entry }: StoredAccessEntry): sdk.AccessEntry {
  const [, partition, , , account, resource = ""] = withoutPath(entry.principalArn).split(":");
  const session = `arn:${partition}:sts::${account}:assumed-${resource}/{{SessionName}}`;
  const standard = resource.startsWith("role/") ? session : entry.principalArn;
  const { type = "STANDARD", createdAt = cluster.createdAt } = entry;
  const node = `system:node:{{${type.startsWith("EC2_") ? "EC2PrivateDNSName" : "SessionName"}}}`;
  return {
    ...entry,
    type,
    createdAt,
    clusterName: cluster.name,
    accessEntryArn: `${cluster.arn.replace(":cluster/", ":access-entry/")}/${entry.principalArn.split(":").at(-1)}/${account}`,
    modifiedAt: entry.modifiedAt ?? createdAt,
    username: entry.username ?? (type === "STANDARD" ? standard : node),
    kubernetesGroups: type === "STANDARD" ? (entry.kubernetesGroups ?? []) : ["system:nodes"],
    tags: entry.tags ?? {},
  };
}

export function accessEntryRoutes(clusters: Clusters, iam: Iam): Routes {
  const clusterOf = (name: string | undefined, context: Context) => {
    const cluster = clusters.find(name, context);
    const message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]";
    const unable = cluster.authenticationMode === "CONFIG_MAP";
    refuseIf(unable, `${message} to perform this operation.`, "InvalidRequestException");
    return cluster;
  };
  const earlier: { cluster: ClusterState; entries: StoredAccessEntry[]; until: number }[] = [];
  /** Call before a write. Reads go on showing the entries as they are now until the lag has passed. */
  const lagging = (cluster: ClusterState): void => {
    const lag = clusters.accessEntryReadLagMs;
    if (lag > 0)
      earlier.push({ cluster, entries: structuredClone(cluster.accessEntries), until: clusters.now() + lag });
  };
  const readable = (cluster: ClusterState) =>
    earlier.find((each) => each.cluster === cluster && clusters.now() < each.until)?.entries ?? cluster.accessEntries;
  const find = (input: Named, context: Context, entriesOf = (cluster: ClusterState) => cluster.accessEntries) => {
    const cluster = clusterOf(input.clusterName, context);
    const entry = entriesOf(cluster).find(({ principalArn }) => principalArn === input.principalArn);
    if (!entry) throw missing("principalArn");
    return { cluster, entry };
  };
  const tagged = (arn: string | undefined, { account }: Context) => {
    for (const cluster of clusters.all.filter((each) => each.account === account)) {
      const entry = cluster.accessEntries.find((each) => shown(cluster, each).accessEntryArn === arn);
      if (!entry) continue;
      lagging(cluster);
      return entry;
    }
    throw new AwsError(404, "NotFoundException", `${arn} was not found.`);
  };
  /** The ARN must have the principal's own path and case. One that IAM has never heard of is taken to exist. */
  const idOf = (arn: string): string | undefined => {
    if (!PRINCIPAL.test(arn) || clusters.unseenPrincipals.has(arn)) return undefined;
    const namesake = iam.namesake(arn);
    if (namesake) return namesake.arn === arn ? namesake.id : undefined;
    return iam.isPresumed(arn) ? firstId(arn) : undefined;
  };
  /** Call before a change. Logins go on seeing the entry as it is now until the cluster's delay has passed. */
  const changing = (cluster: ClusterState, principalArn: string): Date => {
    lagging(cluster);
    const before = structuredClone(cluster.accessEntries.find((each) => each.principalArn === principalArn));
    const appliesAt = clusters.now() + cluster.accessEntryDelayMs;
    cluster.accessEntryChanges.push({ principalArn, before, applied: () => clusters.now() >= appliesAt });
    return new Date(clusters.now());
  };

  return {
    ListAccessEntries: [
      "GET /clusters/{clusterName}/access-entries",
      (input: sdk.ListAccessEntriesRequest, context): sdk.ListAccessEntriesResponse => {
        const arns = readable(clusterOf(input.clusterName, context)).map((entry) => entry.principalArn);
        const { items, nextToken } = page(arns, input, clusters.pageSize);
        return { accessEntries: items, nextToken };
      },
    ],
    DescribeAccessEntry: [
      `GET ${ENTRY}`,
      (input: sdk.DescribeAccessEntryRequest, context): sdk.DescribeAccessEntryResponse => {
        const { cluster, entry } = find(input, context, readable);
        return { accessEntry: shown(cluster, entry) };
      },
    ],
    CreateAccessEntry: [
      "POST /clusters/{clusterName}/access-entries",
      (input: sdk.CreateAccessEntryRequest, context): sdk.CreateAccessEntryResponse => {
        const { principalArn = "", type = "STANDARD", username, kubernetesGroups, tags = {} } = input;
        const cluster = clusterOf(input.clusterName, context);
        if (Object.keys(tags).length > 0) requireAction(context, "eks:TagResource", cluster.arn);
        refuseIf(!TYPE.test(type), `The type ${type} is invalid.`);
        if (type !== "STANDARD") {
          const ownRole = principalArn.includes(`::${cluster.account}:role/`);
          refuseIf(!ownRole, `An entry of type ${type} needs a role in the cluster's account.`);
          requireAction(context, "iam:PassRole", principalArn);
        }
        refuseIf(principalArn.includes(":role/aws-service-role/"), "Service-linked roles are not supported.");
        const principalId = idOf(principalArn);
        refuseIf(!principalId, "The specified principalArn is invalid: invalid principal.");
        checkLogin(type, username, kubernetesGroups);
        checkTags(tags);
        if (cluster.accessEntries.some((entry) => entry.principalArn === principalArn)) {
          throw new AwsError(409, "ResourceInUseException", "The specified access entry resource is already in use.");
        }
        const createdAt = changing(cluster, principalArn);
        const entry = { principalArn, principalId, type, username, kubernetesGroups, tags, createdAt };
        cluster.accessEntries.push(entry);
        return { accessEntry: shown(cluster, entry) };
      },
    ],
    UpdateAccessEntry: [
      `POST ${ENTRY}`,
      (input: sdk.UpdateAccessEntryRequest, context): sdk.UpdateAccessEntryResponse => {
        const { cluster, entry } = find(input, context);
        const { username, kubernetesGroups } = input;
        checkLogin(entry.type ?? "STANDARD", username, kubernetesGroups);
        Object.assign(entry, { username, kubernetesGroups, modifiedAt: changing(cluster, entry.principalArn) });
        return { accessEntry: shown(cluster, entry) };
      },
    ],
    DeleteAccessEntry: [
      `DELETE ${ENTRY}`,
      (input: sdk.DeleteAccessEntryRequest, context) => {
        const { cluster, entry } = find(input, context);
        changing(cluster, entry.principalArn);
        cluster.accessEntries.splice(cluster.accessEntries.indexOf(entry), 1);
        return {};
      },
    ],
    ListAssociatedAccessPolicies: [
      `GET ${ENTRY}/access-policies`,
      (input: sdk.ListAssociatedAccessPoliciesRequest, context): sdk.ListAssociatedAccessPoliciesResponse => {
        const { policies = [] } = find(input, context, readable).entry;
        const { items, nextToken } = pageBy(policies, ({ policyArn }) => policyArn, input, clusters.pageSize);
        return { associatedAccessPolicies: items, nextToken };
      },
    ],
    AssociateAccessPolicy: [
      `POST ${ENTRY}/access-policies`,
      (input: sdk.AssociateAccessPolicyRequest, context): sdk.AssociateAccessPolicyResponse => {
        const { cluster, entry } = find(input, context);
        const { policyArn = "", accessScope } = input;
        if (!POLICY.test(policyArn)) throw missing("policyArn");
        const { type = "STANDARD" } = entry;
        const autoNode = type === "EC2" && policyArn.endsWith("/AmazonEKSAutoNodePolicy");
        refuseIf(type !== "STANDARD" && !autoNode, `An entry of type ${type} cannot take this policy.`);
        refuseIf((accessScope?.type === "namespace") !== !!accessScope?.namespaces?.length, "The scope is invalid.");
        const policy = { policyArn, accessScope, modifiedAt: changing(cluster, entry.principalArn) };
        entry.policies = [...(entry.policies ?? []).filter((each) => each.policyArn !== policyArn), policy];
        return { associatedAccessPolicy: policy };
      },
    ],
    DisassociateAccessPolicy: [
      `DELETE ${ENTRY}/access-policies/{policyArn}`,
      (input: sdk.DisassociateAccessPolicyRequest, context) => {
        const { cluster, entry } = find(input, context);
        if (!entry.policies?.some(({ policyArn }) => policyArn === input.policyArn)) throw missing("policyArn");
        changing(cluster, entry.principalArn);
        entry.policies = entry.policies.filter(({ policyArn }) => policyArn !== input.policyArn);
        return {};
      },
    ],
    TagResource: [
      "POST /tags/{resourceArn}",
      (input: sdk.TagResourceRequest, context) => {
        const entry = tagged(input.resourceArn, context);
        entry.tags = checkTags({ ...entry.tags, ...input.tags });
        return {};
      },
    ],
    UntagResource: [
      "DELETE /tags/{resourceArn}",
      (input: sdk.UntagResourceRequest, context) => {
        const entry = tagged(input.resourceArn, context);
        for (const key of [input.tagKeys ?? []].flat()) delete entry.tags?.[key];
        return {};
      },
    ],
  };
}
