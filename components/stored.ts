import type * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { Values } from "../provider/core/values";
import { isKnown } from "./inputs";

export const CLUSTER_TYPE = "aws:eks/cluster:Cluster";
export const NODE_GROUP_TYPE = "aws:eks/nodeGroup:NodeGroup";
const ROLE_TYPE = "aws:iam/role:Role";

/** The resources that the stack had before this run, by URN. */
export type StoredStack = Readonly<Record<string, { readonly type: string; readonly outputs: Values }>>;

export interface Stored {
  /** `undefined` if the engine cannot give the state, as under `setMocks`. */
  readonly stack: StoredStack | undefined;
  /** The outputs of the component's child that has this type and this suffix to its name, if the stack has it. */
  outputsOf(type: string, suffix?: string): Values | undefined;
}

const reads = new WeakMap<pulumi.Resource, Promise<StoredStack | undefined>>();

/** Reads the state once for the whole program. Older engines crash if the stack has none yet, as a preview's may not. */
export function readStack(): Promise<StoredStack | undefined> {
  const root = pulumi.runtime.getStackResource();
  if (!root) return Promise.resolve(undefined);
  if (!reads.has(root)) reads.set(root, askEngine(root));
  return Promise.resolve(reads.get(root));
}

async function askEngine(root: pulumi.Resource): Promise<StoredStack | undefined> {
  try {
    // An update has written a state once the stack's own resource is registered.
    await resolved(root.urn);
    const stackName = [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
    const reply = await pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", { stackName });
    return pulumi.runtime.unwrapRpcSecret(reply.outputs);
  } catch {
    return undefined;
  }
}

/**
 * Finds the component's children in the state. After a rename they are under other URNs, beside the node role, for which
 * the engine has already followed every alias.
 */
export async function findStored(name: string, parent: pulumi.Resource, nodeRole: aws.iam.Role): Promise<Stored> {
  // In a preview only a stored resource has an id, which shows that there is a state to read.
  if (!(await isKnown(nodeRole.id))) return { stack: {}, outputsOf: () => undefined };
  const [stack, urn, roleName] = await Promise.all([
    readStack(),
    resolved(pulumi.createUrn(name, CLUSTER_TYPE, parent)),
    resolved(nodeRole.id),
  ]);
  const [roleUrn = ""] =
    Object.entries(stack ?? {}).find(([, { type, outputs }]) => type === ROLE_TYPE && outputs.name === roleName) ?? [];
  const renamedFrom = roleUrn.replace(ROLE_TYPE, CLUSTER_TYPE).replace(/-nodes$/, "");
  // A run that was killed during a rename leaves some children under each name.
  const outputsOf = (type: string, suffix = ""): Values | undefined =>
    [urn, renamedFrom].map((each) => stack?.[each.replace(CLUSTER_TYPE, type) + suffix]?.outputs).find(Boolean);
  return { stack, outputsOf };
}

/** The outputs of each stored resource of this type. */
export function storedOfType(stack: StoredStack, wanted: string): Values[] {
  return Object.values(stack).flatMap(({ type, outputs }) => (type === wanted ? [outputs] : []));
}

/** Only for an Output that is certain to be known, since otherwise it never settles. */
export function resolved<T>(output: pulumi.Output<T>): Promise<T> {
  return new Promise((resolve) => output.apply(resolve));
}
