import { isDeepStrictEqual } from "node:util";
import type { V1Node } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { LOOSEN_BUDGET, UNREADY_PODS } from "../../causes/eviction";
import { Obstacle } from "../../core/errors";
import { mapFewAtOnce } from "../../core/paging";
import { counted, firstFew, listOfFew } from "../../core/text";
import type { Poll } from "../../core/wait";
import { argument } from "../../core/wording";
import { missingPermissions, type Permission } from "../../kubernetes/access-review";
import type { KubeClient } from "../../kubernetes/client";
import { AccessObstacle } from "../../kubernetes/errors";
import { blockingBudgets, podsInWords, problemsOfPods } from "../../kubernetes/eviction/budgets";
import { type DrainRecord, EXCLUDE_LABEL, type Workload } from "../../kubernetes/eviction/node-record";
import { changeNode, type NodeChange } from "../../kubernetes/eviction/requests";
import { NODES, type NodeSummary, nameOf, type PodSummary, recordOf } from "../../kubernetes/eviction/summaries";
import type { ClusterAccess } from "../access";
import { DrainCache } from "./cache";
import { Evictor } from "./evictor";
import { isAwaited, Replacements } from "./replacements";

const TICK = 500;
const NODE_WRITES_AT_ONCE = 10;
const MOST_NAMED = 3;
const MAX_REASON_LENGTH = 400;

export interface DrainOptions {
  /** It is asked about every Node, also about one that joins during the drain. */
  leaves(node: NodeSummary): boolean;
  /** Who is recorded as having changed the Nodes. */
  readonly by: "handover" | "upgrade";
  readonly handover?: DrainRecord["handover"];
  readonly maxUnavailable: number;
  readonly force: boolean;
  /** Runs once a Node's replacements are ready. If it throws, that Node does not count as emptied, in this run or the next. */
  afterNode?(): Promise<void>;
}

/** Cordons all the Nodes that leave, and then empties a few at a time. Its progress is on the Nodes, so it can be repeated. */
export async function drainNodes(
  access: ClusterAccess,
  options: DrainOptions,
): Promise<{ readonly nodes: string[]; readonly evicted: number }> {
  await requireDrainRights(access, options.force);
  const drain = new NodeDrain(access, options);
  try {
    for (;;) {
      const moved = await access.until("moving pods", (client) => drain.step(client));
      if (moved.length === 0) return drain.result();
      await options.afterNode?.();
      for (const { uid } of moved) drain.checked.add(uid);
    }
  } finally {
    drain.cache.stop();
  }
}

/** Takes back the cordon and the label, each only if a drain put it there. */
export async function restoreNodes(
  access: ClusterAccess,
  nodes: readonly NodeSummary[],
  keepRecords: boolean,
): Promise<void> {
  await mapFewAtOnce(nodes, NODE_WRITES_AT_ONCE, (first) => {
    let node: NodeSummary | undefined = first;
    return access.retry("restoring Nodes", async (client) => {
      const record = node && recordOf(node);
      if (!node || !record) return;
      const restored = {
        ...record,
        phase: "restored",
        cordoned: false,
        excluded: false,
        workloads: undefined,
      } as const;
      const change = {
        record: keepRecords ? restored : undefined,
        unschedulable: record.cordoned ? false : undefined,
        excluded: record.excluded ? false : undefined,
      };
      if (await changeNode(client, node, change, access.run)) return;
      const found = await client.find<V1Node>(`${NODES.path}/${first.name}`);
      node = found && NODES.summarize(found);
      throw new Obstacle(`Node ${first.name} has changed`);
    });
  });
}

/** A right that turned out to be missing half-way would leave the Nodes cordoned. */
export async function requireDrainRights(access: ClusterAccess, force: boolean): Promise<void> {
  const needed: Permission[] = [
    ...["watch", "patch"].map((verb) => ({ verb, group: "", resource: "nodes" })),
    ...["watch", ...(force ? ["delete"] : [])].map((verb) => ({ verb, group: "", resource: "pods" })),
    { verb: "create", group: "", resource: "pods", subresource: "eviction" },
    { verb: "watch", group: "policy", resource: "poddisruptionbudgets" },
    ...["replicasets", "statefulsets"].map((resource) => ({ verb: "get", group: "apps", resource })),
  ];
  // Each right is proved once, so that on a bad connection the reviews need not all get through in one attempt.
  const unproven = new Set(needed);
  await access.retry("checking the rights to drain Nodes", async (client) => {
    const reviews = [...unproven].map(async (permission) => {
      const missing = await missingPermissions(client, [permission]);
      if (missing.length === 0) unproven.delete(permission);
      return missing;
    });
    const missing = (await Promise.all(reviews)).flat().join(", ");
    if (missing) throw new AccessObstacle(403, client.endpoint, `the caller may not, cluster-wide: ${missing}`);
  });
}

class NodeDrain {
  readonly cache = new DrainCache();
  /** The uids of the Nodes for which `afterNode` has run. */
  readonly checked = new Set<string>();
  private readonly replacements: Replacements;
  private readonly evictor: Evictor;
  /** The version of each Node that was last written to. Nothing more is decided for it until the watch shows another. */
  private readonly written = new Map<string, string>();
  private idle = false;

  constructor(
    private readonly access: ClusterAccess,
    private readonly options: DrainOptions,
  ) {
    this.replacements = new Replacements(this.cache, (message) => access.run.warn(message));
    this.evictor = new Evictor(this.cache, this.replacements, access.run, options.force);
  }

  /** Is done with the Nodes whose pods have all been replaced, or with none once every Node has been emptied. */
  async step(client: KubeClient): Promise<Poll<NodeSummary[]>> {
    try {
      await this.cache.sync(client, this.idle ? TICK : 0);
      const poll = await this.advance(client);
      this.idle = !("done" in poll);
      return poll;
    } catch (error) {
      // The watches may have met the same trouble without knowing it yet.
      this.cache.stop();
      throw error;
    }
  }

  result(): { readonly nodes: string[]; readonly evicted: number } {
    const nodes = this.cache.nodes.filter(this.options.leaves).map(({ name }) => name);
    const left = nodes
      .flatMap((name) => this.cache.podsByNode.get(name))
      .filter((pod) => this.evictor.isLeftBehind(pod));
    if (left.length > 0) {
      this.access.run.warn(
        `A toleration of the cordon keeps bringing ${podsInWords(left)} back to the emptied Nodes. Such pods move when their Node is deleted.`,
      );
    }
    return { nodes, evicted: this.replacements.evicted.size };
  }

  private async advance(client: KubeClient): Promise<Poll<NodeSummary[]>> {
    const { replacements, evictor } = this;
    const leaving = this.cache.nodes.filter(this.options.leaves);
    const uncordoned = leaving.filter((node) => this.needsCordon(node));
    if (uncordoned.length > 0) {
      await this.write(client, uncordoned, (node) => this.cordon(node));
      return {
        waiting: `cordoning ${counted(uncordoned.length, "Node")}`,
        reached: `${uncordoned.length} of ${leaving.length} to cordon`,
        paced: true,
      };
    }
    const open = leaving.filter((node) => recordOf(node)?.phase !== "emptied" || evictor.podsOn(node).length > 0);
    if (open.length === 0) return { done: [] };

    const active = open.sort(byTurn).slice(0, this.options.maxUnavailable);
    // Of two records of one controller, the one that waits for more pods counts.
    const workloads = active.flatMap(workloadsOf).sort((a, b) => a.ready - b.ready);
    const awaited = new Map(workloads.map((workload) => [workload.uid, workload]));
    await this.write(client, active, (node) => this.nextChange(node, awaited));
    const evicting = active.filter((node) => !this.isAwaitingWrite(node) && this.isRecorded(node));
    const blocked = await evictor.evictFrom(client, evicting, awaited);
    await Promise.all([...awaited.values()].map((workload) => replacements.recount(client, workload)));

    const moved = active.filter(
      (node) => !this.isAwaitingWrite(node) && !this.checked.has(node.uid) && this.isMoved(node),
    );
    return moved.length > 0 ? { done: moved } : this.waiting(open, active, [...awaited.values()], blocked);
  }

  private needsCordon(node: NodeSummary): boolean {
    const record = recordOf(node);
    if (!record || !node.unschedulable || record.phase === "restored") return true;
    const { handover } = this.options;
    return handover !== undefined && record.phase !== "emptied" && !isDeepStrictEqual(record.handover, handover);
  }

  private cordon(node: NodeSummary): NodeChange {
    const { by, handover } = this.options;
    const earlier = recordOf(node);
    const record: DrainRecord = {
      ...{ version: 1, by, excluded: false, ...earlier },
      ...(handover && { by, handover }),
      phase: earlier?.phase === "evicting" ? "evicting" : "cordoned",
      cordoned: earlier?.cordoned === true || !node.unschedulable,
    };
    return { record, unschedulable: true };
  }

  /** Records what must be replaced before any of it is evicted, and at the end takes the Node out of load balancers. */
  private nextChange(node: NodeSummary, awaited: ReadonlyMap<string, Workload>): NodeChange | undefined {
    const record = recordOf(node) as DrainRecord;
    if (this.checked.has(node.uid) && this.isMoved(node)) {
      const labels = !Object.hasOwn(node.labels, EXCLUDE_LABEL);
      return {
        record: { ...record, phase: "emptied", workloads: undefined, excluded: record.excluded || labels },
        excluded: labels || undefined,
      };
    }
    this.checked.delete(node.uid);
    const pods = this.evictor.podsOn(node);
    if (pods.length === 0 || this.isRecorded(node)) return undefined;
    const workloads = [...workloadsOf(node), ...this.replacements.unrecorded(pods, workloadsOf(node), awaited)];
    return { record: { ...record, phase: "evicting", workloads } };
  }

  private isRecorded(node: NodeSummary): boolean {
    const recorded = new Set(workloadsOf(node).map(({ uid }) => uid));
    const isKnown = ({ controller }: PodSummary): boolean => !isAwaited(controller) || recorded.has(controller.uid);
    return recordOf(node)?.phase === "evicting" && this.evictor.podsOn(node).every(isKnown);
  }

  private isMoved(node: NodeSummary): boolean {
    return (
      this.evictor.podsOn(node).length === 0 && workloadsOf(node).every((each) => this.replacements.missing(each) === 0)
    );
  }

  private isAwaitingWrite({ uid, resourceVersion }: NodeSummary): boolean {
    return this.written.get(uid) === resourceVersion;
  }

  private async write(
    client: KubeClient,
    nodes: readonly NodeSummary[],
    changeOf: (node: NodeSummary) => NodeChange | undefined,
  ): Promise<void> {
    await mapFewAtOnce(nodes, NODE_WRITES_AT_ONCE, async (node) => {
      const change = this.isAwaitingWrite(node) ? undefined : changeOf(node);
      if (!change) return;
      await changeNode(client, node, change, this.access.run);
      this.written.set(node.uid, node.resourceVersion);
    });
  }

  private waiting(
    open: readonly NodeSummary[],
    active: readonly NodeSummary[],
    workloads: readonly Workload[],
    blocked: ReadonlyMap<PodSummary, string>,
  ): Poll<never> {
    const { replacements } = this;
    const pods = active.flatMap((node) => this.evictor.podsOn(node));
    const short = workloads.filter((workload) => replacements.missing(workload) > 0);
    const controllers = new Set([
      ...short.map(({ uid }) => uid),
      ...[...blocked.keys()].flatMap(({ controller }) => controller?.uid ?? []),
    ]);
    const unready = [...controllers].flatMap((uid) => replacements.unreadyPods(uid));
    const leaving = pods.filter((pod) => replacements.isLeaving(pod));
    const reasons = [
      problemsOfPods([...blocked.keys()], (pod) => blocked.get(pod)),
      problemsOfPods(unready, ({ problem }) => problem ?? "not ready yet"),
      problemsOfPods(leaving, () => "still terminating"),
      short
        .filter(({ uid }) => replacements.unreadyPods(uid).length === 0)
        .map((workload) => `${workload.kind} ${nameOf(workload)} has made no replacement`),
    ].flatMap((lines) =>
      firstFew(lines, MOST_NAMED).map((line) =>
        this.access.run.secrets.redact(line).replace(/\.+$/, "").slice(0, MAX_REASON_LENGTH),
      ),
    );
    const names = listOfFew(
      active.map(({ name }) => name),
      MOST_NAMED,
    );
    // A budget that only waits for a replacement is not the cause, and loosening it would take the app down.
    const byBudget = [...blocked.keys()].some(
      (pod) => blockingBudgets(pod, this.cache.budgetsByNamespace.get(pod.namespace)).length > 0,
    );
    const fix = unready.length + short.length > 0 ? `${UNREADY_PODS} ` : byBudget ? `${LOOSEN_BUDGET}. ` : "";
    const advice = `${fix}If pods take this long to stop or start, raise ${argument("stallTimeout")}.`;
    const missing = short.reduce((sum, workload) => sum + replacements.missing(workload), 0);
    return {
      waiting: new Obstacle([`${counted(open.length, "Node")} left, now ${names}`, ...reasons].join("; "), { advice }),
      reached: [open.length, pods.length, leaving.length, missing].join(),
      paced: true,
    };
  }
}

function workloadsOf(node: NodeSummary): Workload[] {
  return recordOf(node)?.workloads ?? [];
}

/** A Node that has been begun is finished first. Then come those that are down, whose pods may be using up a budget. */
function byTurn(a: NodeSummary, b: NodeSummary): number {
  const isBegun = (node: NodeSummary): number => Number(recordOf(node)?.phase === "evicting");
  return isBegun(b) - isBegun(a) || Number(a.ready) - Number(b.ready) || a.name.localeCompare(b.name);
}
