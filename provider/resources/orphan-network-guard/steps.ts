import type { Instance } from "../../aws/ec2-instances";
import type { NetworkInterface, SecurityGroup, SecurityGroupRule } from "../../aws/ec2-network";
import type { FinishedStep, Step } from "../../core/plan";
import type { Report } from "../../guard/policy";
import type { Facts, History } from "./facts";
import type { Item, Keepable } from "./inventory";
import { formatItem, policy, summaryOf } from "./schema";
import { clustersOf, cniInstanceOf, isClusterGroup } from "./signatures";
import { isBalancerInterface, keepersOf, type Triage } from "./verdict";

export interface Deletion {
  /** Core runs the deletes of one type side by side. */
  readonly kind: `delete ${Item["type"]}`;
  readonly item: Item;
  /** A keep tag on any of these stops it. */
  readonly keepers: readonly Keepable[];
  readonly clusterIsGone: boolean;
  readonly sentBefore: boolean;
}

export type Operation =
  | Report
  | Deletion
  | { readonly kind: "find VPC"; readonly account: string; readonly region: string }
  | { readonly kind: "dry run"; readonly item: SecurityGroup | SecurityGroupRule }
  | { readonly kind: "wait for listing"; readonly item: Item }
  | { readonly kind: "wait for instances"; readonly items: readonly Instance[]; readonly parts: readonly Keepable[] }
  | {
      readonly kind: "wait for interfaces";
      readonly items: readonly NetworkInterface[];
      readonly keepers: readonly Keepable[];
    };

/** What AWS said to a delete, or to its dry run. After "no verdict" the item may or may not be gone. */
export type Result = "accepted" | "no verdict" | { readonly refused: string } | undefined;

export function historyOf(finished: readonly FinishedStep<Operation, Result>[]): History {
  const [sent, accepted, failures] = [new Map<string, Item>(), new Set<string>(), new Map<string, string>()];
  const removed: Keepable[] = [];
  for (const { operation, result } of finished) {
    if (operation.kind === "wait for instances") removed.push(...operation.parts);
    if (!("item" in operation)) continue;
    if (typeof result === "object") failures.set(operation.item.id, result.refused);
    if (result === "accepted") accepted.add(operation.item.id);
    if (!("keepers" in operation)) continue;
    sent.set(operation.item.id, operation.item);
    removed.push(...operation.keepers);
  }
  return { sent, accepted, failures, removedInterfaces: ofType(removed, "network-interface") };
}

/** The steps that remove the orphans, in an order in which AWS allows each. Each wave gets a new listing and plan. */
export function sweepSteps({ orphans, leaving }: Triage, facts: Facts): Step<Operation>[] {
  const { clusterName } = facts.args;
  const groups = ofType(orphans, "security-group");
  const interfaces = ofType(orphans, "network-interface");
  const rules = ofType(orphans, "security-group-rule");
  const groupIds = new Set(groups.map(({ id }) => id));
  const usesOrphan = (eni: NetworkInterface): boolean => eni.groupIds.some((id) => groupIds.has(id));
  const releasing = ofType(leaving, "network-interface");
  const instanceIds = new Set(
    [...interfaces, ...releasing.filter(usesOrphan)].flatMap((eni) => [eni.instanceId, cniInstanceOf(eni)]),
  );
  const clusterIsGone = !facts.clusterStatus && !facts.liveNode;
  const terminating = ofType(leaving, "instance").filter(
    ({ id, tags }) => instanceIds.has(id) || (clusterIsGone && clustersOf(tags).includes(clusterName)),
  );
  // Nothing says which cluster a deleted balancer belonged to, so a run waits for the interfaces of every one.
  const unreleased = releasing.filter((eni) => usesOrphan(eni) || (clusterIsGone && isBalancerInterface(eni)));
  const held = new Set(unreleased.flatMap((eni) => eni.groupIds));
  const keepers = [...unreleased, ...groups.filter(({ id }) => held.has(id)).flatMap((each) => keepersOf(each, facts))];
  const parts = terminating.flatMap((each) => keepersOf(each, facts));
  const { eks = [], other = [] } = Object.groupBy(groups, (each) =>
    isClusterGroup(each, clusterName) ? "eks" : "other",
  );

  return [
    ...deletions(ofType(orphans, "instance"), facts),
    ...wait("the instances that are shutting down", { kind: "wait for instances", items: terminating, parts }),
    ...deletions(ofType(orphans, "load-balancer"), facts),
    ...deletions(ofType(orphans, "target-group"), facts),
    ...deletions(interfaces, facts),
    ...wait("AWS to release the interfaces of what has been deleted", {
      kind: "wait for interfaces",
      items: unreleased,
      keepers,
    }),
    ...dryRuns(rules, facts),
    ...deletions(rules, facts),
    ...deletions(other, facts),
    // Without concurrency these do not join the wave before them.
    ...deletions(eks, facts).map((step) => ({ ...step, concurrency: undefined })),
    ...deletions(ofType(orphans, "launch-template"), facts),
  ];
}

/** The whole wave starts at once, so that one item's failure stops no other. The clients keep to AWS's rate limits. */
const WAVE = { concurrency: Infinity, afterwards: "replan" } as const;

function deletions(items: readonly Item[], facts: Facts): Step<Operation>[] {
  const { sent, accepted } = facts.history;
  const deletion = (item: Item): Step<Operation> => ({
    id: `delete ${item.id}`,
    changes: [policy.change("delete", summaryOf(item))],
    operation: {
      kind: `delete ${item.type}`,
      item,
      keepers: keepersOf(item, facts),
      clusterIsGone: !facts.clusterStatus,
      sentBefore: sent.has(item.id),
    },
    ...WAVE,
  });
  const lingering = (item: Item): Step<Operation> => ({
    id: `wait for ${item.id}`,
    changes: [{ action: "wait", subject: formatItem(item), after: "gone" }],
    operation: { kind: "wait for listing", item },
    ...WAVE,
  });
  const isAccepted = ({ id }: Item): boolean => accepted.has(id);
  return [...items.filter((item) => !isAccepted(item)).map(deletion), ...items.filter(isAccepted).map(lingering)];
}

/**
 * A rule is revoked only to free the group that it names. So dry runs first show that the credentials may delete that
 * group, and revoke every other rule that names it.
 */
function dryRuns(rules: readonly SecurityGroupRule[], facts: Facts): Step<Operation>[] {
  return [...Map.groupBy(rules, (rule) => facts.groups.get(rule.referencedGroupId ?? ""))]
    .flatMap(([group, naming]) => (group ? [group, ...(naming.length > 1 ? naming : [])] : []))
    .map((item) => ({
      id: `dry run ${item.id}`,
      changes: [],
      operation: { kind: "dry run", item },
      once: true,
      ...WAVE,
    }));
}

function wait(subject: string, operation: Extract<Operation, { items: unknown }>): Step<Operation>[] {
  const id = `wait for ${operation.items.map((item) => item.id)}`;
  const changes = [{ action: "wait", subject } as const];
  return operation.items.length > 0 ? [{ id, changes, operation, afterwards: "replan" }] : [];
}

function ofType<Type extends Item["type"]>(items: readonly Keepable[], type: Type): Extract<Item, { type: Type }>[] {
  return items.filter((item): item is Extract<Item, { type: Type }> => item.type === type);
}
