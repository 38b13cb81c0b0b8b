import type { AccessEntry } from "@aws-sdk/client-eks";
import type { Aws } from "../../../aws/connection";
import { eks, NOT_FOUND } from "../../../aws/eks";
import { AwsError, unlessRefused } from "../../../aws/errors";
import { MINUTE } from "../../../core/duration";
import { Obstacle, UserError } from "../../../core/errors";
import { NODE_KINDS, STANDARD, sorted } from "../model/access";
import type { EksCall, Entry } from "./entry";

/** IAM is eventually consistent, so a principal that seems not to exist is retried for this long. */
export const NEW_PRINCIPAL_GRACE = { kind: "new-principal", ms: MINUTE };

export async function describeEntry(
  aws: Aws,
  clusterName: string,
  principalArn: string,
  maxAgeMs = aws.maxAgeMs,
): Promise<AccessEntry | undefined> {
  const request = aws.read(eks, "DescribeAccessEntry", { clusterName, principalArn }, (it) => it.accessEntry, maxAgeMs);
  return unlessRefused(NOT_FOUND, request);
}

export async function readEntry(aws: Aws, clusterName: string, principalArn: string): Promise<Entry | undefined> {
  const entry = await describeEntry(aws, clusterName, principalArn);
  if (!entry) return undefined;
  const { type = STANDARD, username, kubernetesGroups = [], tags = {}, accessEntryArn = "" } = entry;
  const input = { clusterName, principalArn };
  const listing = () =>
    aws.list(eks, "ListAssociatedAccessPolicies", input, (page) => page.associatedAccessPolicies ?? [], aws.maxAgeMs);
  const takesPolicies = type === STANDARD || type === NODE_KINDS.auto.type;
  const associated = takesPolicies ? await unlessRefused(NOT_FOUND, listing()) : [];
  if (!associated) return undefined;
  const scopes = associated.map(({ policyArn = "", accessScope }) => [
    policyArn,
    accessScope?.type === "cluster" ? [] : sorted(accessScope?.namespaces ?? []),
  ]);
  const changedAt = Math.max(
    ...[entry, ...associated].map(({ modifiedAt }) => modifiedAt?.getTime() ?? 0),
    entry.createdAt?.getTime() ?? 0,
  );
  return {
    principalArn,
    arn: accessEntryArn,
    type,
    username,
    groups: sorted(kubernetesGroups),
    policies: Object.fromEntries(scopes),
    tags,
    createdAt: entry.createdAt?.getTime() ?? changedAt,
    changedAt,
  };
}

/** Sends one write. If the entry has changed since it was read, this throws an `Obstacle`, so that it is read again. */
export async function sendCall(
  aws: Aws,
  clusterName: string,
  principalArn: string,
  resourceArn: string,
  call: EksCall,
): Promise<void> {
  try {
    await send(aws, { clusterName, principalArn }, resourceArn, call);
  } catch (error) {
    if (!(error instanceof AwsError)) throw error;
    if (call.to === "associate" && /policyArn/.test(error.reason)) {
      throw new UserError(`${error.message}. Check the name of ${call.policyArn}.`);
    }
    if (/^(Resource)?(InUse|NotFound)Exception$/.test(error.code)) throw new Obstacle(error.message);
    if (call.to !== "create" || !/principal/i.test(error.reason)) throw error;
    const advice = `Check that ${principalArn} exists. An access entry needs the role's full path.`;
    throw new Obstacle(error.message, { advice, grace: NEW_PRINCIPAL_GRACE });
  }
}

function send(
  aws: Aws,
  entry: { clusterName: string; principalArn: string },
  resourceArn: string,
  call: EksCall,
): Promise<unknown> {
  switch (call.to) {
    case "create": {
      const { type, username, groups } = call.access;
      const kubernetesGroups = groups.length > 0 ? [...groups] : undefined;
      return aws.write(eks, "CreateAccessEntry", { ...entry, type, username, kubernetesGroups, tags: call.tags });
    }
    case "update":
      return aws.write(eks, "UpdateAccessEntry", {
        ...entry,
        username: call.username,
        kubernetesGroups: [...call.groups],
      });
    case "associate": {
      const { policyArn, scope } = call;
      const accessScope =
        scope.length > 0 ? { type: "namespace" as const, namespaces: [...scope] } : { type: "cluster" as const };
      return aws.write(eks, "AssociateAccessPolicy", { ...entry, policyArn, accessScope });
    }
    case "disassociate":
      return aws.write(eks, "DisassociateAccessPolicy", { ...entry, policyArn: call.policyArn });
    case "tag":
      return aws.write(eks, "TagResource", { resourceArn, tags: call.tags });
    case "untag":
      return aws.write(eks, "UntagResource", { resourceArn, tagKeys: [...call.keys] });
    case "delete":
      return aws.write(eks, "DeleteAccessEntry", entry);
  }
}
