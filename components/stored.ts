import type * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { systemClock } from "../provider/core/clock";
import { messageOf } from "../provider/core/errors";
import type { Values } from "../provider/core/values";
import { isKnown } from "../provider/pulumi/outputs";
import { formerUrns } from "./aliases";
import { lateError } from "./inputs";

export const CLUSTER_TYPE = "aws:eks/cluster:Cluster";
export const NODE_GROUP_TYPE = "aws:eks/nodeGroup:NodeGroup";
export const ROLE_TYPE = "aws:iam/role:Role";

/** The resources that the stack had before this run, by URN. */
export type StoredStack = Readonly<Record<string, { readonly type: string; readonly outputs: Values }>>;

export interface Stored {
  readonly stack: StoredStack;
  /** The outputs of the component's child that has this type and this suffix to its name, if the stack has it. */
  outputsOf(type: string, suffix?: string): Values | undefined;
  /** The keys of the component's stored node groups. */
  readonly nodeGroupKeys: readonly string[];
}

export const NOTHING_STORED: Stored = { stack: {}, outputsOf: () => undefined, nodeGroupKeys: [] };

/**
 * The engine writes the state while this reads it, and the file backend empties a file of it for a moment each time.
 * These pauses add up to about three seconds.
 */
const REREADS = { retries: 7, minTimeout: 25 };

const reads = new WeakMap<pulumi.Resource, Promise<StoredStack>>();

/**
 * Reads the state once for the whole program. Older engines crash if the stack has none yet, as a preview's may not.
 * Without the state a live cluster would be taken for a new one, so a failure to read it fails the run.
 */
export async function readStack(component: string): Promise<StoredStack> {
  const root = pulumi.runtime.getStackResource();
  if (!root || isMocked()) return {};
  const read = reads.get(root) ?? askEngine(root);
  reads.set(root, read);
  return read.catch((error: unknown) => {
    const cause = `the stack's state could not be read, so this run cannot tell what it would replace or reset`;
    throw lateError(component, `${cause}. Run it again once this is solved: ${messageOf(error)}`);
  });
}

function isMocked(): boolean {
  const { MockMonitor } = require("@pulumi/pulumi/runtime/mocks") as { MockMonitor: new () => object };
  return pulumi.runtime.getMonitor() instanceof MockMonitor;
}

async function askEngine(root: pulumi.Resource): Promise<StoredStack> {
  // An update has written a state once the stack's own resource is registered.
  await resolved(root.urn);
  const organization = pulumi.getOrganization();
  // A self-managed backend with the layout of before Pulumi 3.61 takes only a stack's own name.
  const path = organization === "organization" ? [] : [organization, pulumi.getProject()];
  const stackName = [...path, pulumi.getStack()].join("/");
  const reply = await systemClock.retry(
    () => pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", { stackName }),
    REREADS,
  );
  const stack = pulumi.runtime.unwrapRpcSecret(reply?.outputs) as StoredStack | undefined;
  if (!stack) throw new Error("the engine gave no resources");
  return stack;
}

/**
 * Finds the component's children in the state. After a rename they are under other URNs, beside the node role, for which
 * the engine has already followed every alias. A run that was killed during a rename leaves some under each name.
 */
export async function findStored(name: string, parent: pulumi.Resource, nodeRole: aws.iam.Role): Promise<Stored> {
  // In a preview only a stored resource has an id, which shows that there is a state to read.
  if (!(await isKnown(nodeRole.id))) {
    // The update's read adds the engine's own provider to the stack, and a saved plan must have that step too.
    if (!isMocked()) await pulumi.runtime.invoke("pulumi:pulumi:getResource", { urn: await resolved(parent.urn) });
    return NOTHING_STORED;
  }
  const [stack, roleName, components] = await Promise.all([
    readStack(name),
    resolved(nodeRole.id),
    resolved(pulumi.all([parent.urn, ...formerUrns(parent)])),
  ]);
  const [own = "", ...aliased] = components.map((urn) => urn.replace(/^((?:.*?::){2}.*?)::/, `$1$$${ROLE_TYPE}::`));
  const besideRole = Object.entries(stack).flatMap(([urn, { type, outputs }]) =>
    type === ROLE_TYPE && outputs.name === roleName ? [urn.replace(/-nodes$/, "")] : [],
  );
  const urnsOf = (type: string): string[] =>
    [own, ...besideRole, ...aliased].map((urn) => urn.replace(ROLE_TYPE, type));
  const outputsOf = (type: string, suffix = ""): Values | undefined =>
    urnsOf(type)
      .map((urn) => stack[urn + suffix]?.outputs)
      .find(Boolean);
  // The groups of a component named "main-2" begin with "main-" too, so the cluster decides.
  const clusterName = outputsOf(CLUSTER_TYPE)?.name;
  const nodeGroupKeys = urnsOf(NODE_GROUP_TYPE).flatMap((prefix) =>
    Object.entries(stack)
      .filter(([urn, { outputs }]) => urn.startsWith(`${prefix}-`) && outputs.clusterName === clusterName)
      .map(([urn]) => urn.slice(prefix.length + 1)),
  );
  return { stack, outputsOf, nodeGroupKeys: [...new Set(nodeGroupKeys)] };
}

/** The provider comes last, so without it the component's first run has not finished, and no workload has started. */
export function hasFinishedOnce(stored: Stored): boolean {
  return stored.outputsOf("pulumi:providers:kubernetes") !== undefined;
}

/** The outputs of each stored resource of this type. */
export function storedOfType(stack: StoredStack, wanted: string): Values[] {
  return Object.values(stack).flatMap(({ type, outputs }) => (type === wanted ? [outputs] : []));
}

/** Only for an Output that is certain to be known, since otherwise it never settles. */
export function resolved<T>(output: pulumi.Output<T>): Promise<T> {
  return new Promise((resolve) => output.apply(resolve));
}
