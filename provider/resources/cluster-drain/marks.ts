import { Aws } from "../../aws/connection";
import { CAUSES, type Cause, isAutoModeResource, madeFor, markedCause, markKey, markValue } from "../../aws/drain-mark";
import { setEc2Tag } from "../../aws/ec2";
import { setElbTag } from "../../aws/elb";
import { isNotFound, isRefusedByAws } from "../../aws/errors";
import { messageOf, Obstacle, TrippedError } from "../../core/errors";
import { KEEP_TAG } from "../../core/keep";
import { inBatches } from "../../core/paging";
import type { Change, Refusal } from "../../core/plan";
import { digest } from "../../core/values";
import { quotedArgument } from "../../core/wording";
import { declaredKeepTag } from "./balancer-settings";
import { isInElb } from "./holdings";
import { type Drainable, nameOf } from "./objects";
import { hasAddress, holdsBalancer, hostnamesOf, isAutoMode } from "./signatures";
import { type Basis, type DrainRun, type DrainStep, type Holding, holdingInWords, type Marking } from "./state";
import type { Verdicts } from "./verdict";

const EC2_IDS_PER_CALL = 100;
const MARKS_AT_ONCE = 5;

/** A holding whose mark must change. Without `cause` the mark is removed. */
interface Edit {
  readonly holding: Holding;
  readonly object: Drainable;
  readonly cause: Cause | undefined;
}

/**
 * The steps that mark in AWS what the drain keeps, and unmark what it has stopped keeping. The network guard runs once
 * the cluster is gone, so these marks are all that it can know of the drain's verdicts.
 */
export function markSteps({ objects, holdings }: Basis, { kept }: Verdicts, draining: boolean): DrainStep[] {
  const rank = (cause: Cause | undefined): number => (cause ? CAUSES.indexOf(cause) : -1);
  // Several objects can share a holding, and the strongest of their causes counts.
  const wanted = new Map<string, Edit>();
  for (const object of objects) {
    const cause = kept.get(object)?.cause;
    for (const holding of (holdings.get(object.metadata.uid) ?? []).filter(needsMark)) {
      const earlier = wanted.get(holding.id);
      if (!earlier || rank(cause) > rank(earlier.cause)) wanted.set(holding.id, { holding, object, cause });
    }
  }
  const edits = [...wanted.values()].filter(({ holding, cause }) => {
    const marked = markedCause(holding.tags);
    // What an earlier drain has excluded is released only by one that is about to delete it.
    return cause ? rank(cause) > rank(marked) : marked === "label" || (marked === "exclude" && draining);
  });
  // ELB takes one resource in a call, and EC2 takes many.
  const calls = Map.groupBy(edits, ({ holding, cause }) => (isInElb(holding) ? holding.id : cause));
  return [...calls.values()].flatMap((call) => inBatches(call, EC2_IDS_PER_CALL)).map(markStep);
}

/**
 * The guard deletes only what a controller made, so a tag on anything else would be mere drift for its owner. A value
 * such as `shared` under the mark's key is the user's, and the guard respects it already.
 */
function needsMark({ type, tags, isPart }: Holding): boolean {
  if (isPart || isAutoModeResource(tags)) return false;
  if (type === "network interface" || type === "launch template") return true;
  const value = tags[markKey(tags)] ?? "owned";
  return madeFor(tags) !== undefined && (value === "owned" || markedCause(tags) !== undefined);
}

function markStep(edits: readonly Edit[]): DrainStep {
  const holdings = edits.map(({ holding }) => holding);
  const cause = edits[0]?.cause;
  const changes = edits.map(({ holding, object }): Change => {
    const [subject, tag] = [holdingInWords(holding), `the tag ${markKey(holding.tags)}`];
    return cause
      ? { action: "record", subject: `that ${subject} is kept`, reason: `for ${nameOf(object)}, in ${tag}` }
      : { action: "remove", subject: `${tag} of ${subject}`, reason: `because ${nameOf(object)} is no longer kept` };
  });
  return {
    id: `mark ${cause} ${digest(holdings.map(({ id }) => id).join())}`,
    changes,
    operation: { kind: "mark", holdings, cause },
    // AWS may show the old tags for a moment.
    once: true,
    concurrency: MARKS_AT_ONCE,
    // The next plan says what is kept, which is true only now.
    afterwards: "replan",
  };
}

export async function mark({ holdings, cause }: Marking, run: DrainRun): Promise<undefined> {
  const [first] = holdings;
  if (!first) return;
  const aws = await Aws.connect(run);
  const tag = { Key: markKey(first.tags), Value: cause && markValue(cause) };
  const ids = holdings.map(({ id }) => id);
  try {
    await (isInElb(first) ? setElbTag(aws, first.id, tag) : setEc2Tag(aws, ids, tag));
  } catch (error) {
    if (isNotFound(error)) throw new Obstacle(messageOf(error));
    if (!cause || !isRefusedByAws(error)) throw error;
    // A destroy must not give up on this, since the guard would then delete what the user has asked to keep.
    throw new TrippedError(`${holdingInWords(first)} cannot be marked as kept: ${error.message}`);
  }
}

/** Refuses to go on with a kept object whose resources the rest of the destroy would delete all the same. */
export function unkeepableRefusals(kept: readonly Drainable[], basis: Basis, hasAws: boolean): Refusal[] {
  const tagged = kept.filter((object) => !hasAws && appliesItsTags(object) && declaredKeepTag(object, basis));
  const taggedHostnames = new Set(tagged.flatMap(hostnamesOf));
  return kept.filter(holdsResources).flatMap((object): Refusal[] => {
    const refuse = (why: string): Refusal[] => [{ message: `${nameOf(object)} cannot be kept: ${why}`, tripped: true }];
    if (isAutoMode(object)) {
      return refuse("EKS deletes Auto Mode's load balancers and nodes with the cluster. Stop keeping it.");
    }
    if (hasAws || tagged.includes(object) || hostnamesOf(object).some((name) => taggedHostnames.has(name))) return [];
    const annotate = appliesItsTags(object) ? `, or have its controller tag its load balancer ${KEEP_TAG}` : "";
    return refuse(
      "with a kubeconfig the drain cannot mark what it holds in AWS, so the network guard would delete that. " +
        `Give ${quotedArgument("clusterName")} instead${annotate}.`,
    );
  });
}

/** Whether it holds a load balancer or an instance in AWS, or may. Other clouds use the same finalizers. */
function holdsResources(object: Drainable): boolean {
  const { type, status } = object;
  if (type.kind === "NodeClaim") return status?.providerID?.startsWith("aws:") ?? true;
  return holdsBalancer(object) && (!hasAddress(object) || hostnamesOf(object).some((name) => name.includes(".elb.")));
}

/** Karpenter tags an instance, and the cloud provider a network balancer, only when it creates that. */
function appliesItsTags({ type, metadata }: Drainable): boolean {
  return type.namespaced && metadata.annotations?.["service.beta.kubernetes.io/aws-load-balancer-type"] !== "nlb";
}
