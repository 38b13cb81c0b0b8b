import { describeNodeGroup, describeNodeGroups, listNodeGroups } from "../../aws/eks";
import { ClusterAccess, type EksCluster, type Seen } from "../../cluster/access";
import { failingChecks } from "../../cluster/health-checks";
import { type DrainSurvey, surveyDrain } from "../../cluster/node-drain/survey";
import { readGroupTemplates } from "../../cluster/node-drain/templates";
import type { Run } from "../../core/run";
import { digest } from "../../core/values";
import { listNodes, type NodeSummary } from "../../kubernetes/eviction/summaries";
import {
  asRestored,
  type GroupState,
  groupState,
  isToRestore,
  leavingTest,
  listedSinceLastApply,
  maybeLeftByKilledRun,
  namesWithTags,
} from "./groups";
import type { Args, Memory, Outputs } from "./schema";

export interface Inventory {
  readonly groups: readonly GroupState[];
  /** Digests: of the groups listed at the last apply or since, and of all that are emptied unless they are listed now. */
  readonly listed: readonly string[];
  readonly candidates: readonly string[];
  readonly toRestore: readonly NodeSummary[];
  /** Of the cluster as it is once those Nodes have been restored. */
  readonly survey: DrainSurvey;
  /** The names that are new in `from`, and that neither EKS nor any Node knows. */
  readonly unknownNames: readonly string[];
  readonly failingChecks: readonly string[];
}

export type Live = Seen<Inventory>;

export async function observe(run: Run<Args, Outputs, Memory>): Promise<Live> {
  const { args } = run;
  const access = await ClusterAccess.openEks(run);
  return access.look("reading the node groups", async (handle) => {
    const { aws, client } = handle;
    rememberListed(run);
    const nodes = await listNodes(client);
    const listed = listedSinceLastApply(run, nodes);
    const candidates = [...listed, ...[...args.from, ...(await taggedGroups(handle, args))].map(digest)];
    const leaves = leavingTest(args, candidates);
    const survey = await surveyDrain(client, ({ group }) => leaves(group), {
      nodes: nodes.map((node) => (isToRestore(node, args) ? asRestored(node) : node)),
      groupTemplates: () => readGroupTemplates(aws, args.clusterName, nodes, leaves),
    });
    const unseen = args.from.filter(
      (name) => !run.prior?.memory?.from.includes(digest(name)) && !nodes.some(({ group }) => group === name),
    );
    const existing = unseen.length > 0 ? await listNodeGroups(aws, args.clusterName) : [];
    return {
      groups: await readGroups(handle, args, nodes, survey.pods.length > 0),
      listed,
      candidates,
      toRestore: nodes.filter((node) => isToRestore(node, args)),
      survey,
      unknownNames: unseen.filter((name) => !existing.includes(name)),
      failingChecks: survey.pods.length > 0 ? await failingChecks(run) : [],
    };
  });
}

export function readGroups(
  { aws }: EksCluster,
  args: Args,
  nodes: readonly NodeSummary[],
  takesPods: boolean,
): Promise<GroupState[]> {
  return Promise.all(
    [...new Set(args.nodeGroups)].map(async (name) =>
      groupState(name, await describeNodeGroup(aws, args.clusterName, name), nodes, takesPods),
    ),
  );
}

/** Pods may land on a new group even if this apply fails before it writes, so the state of that failure lists it too. */
function rememberListed(run: Run<Args, Outputs, Memory>): void {
  const memory = run.prior?.memory;
  const listed = listedSinceLastApply(run, []);
  if (memory && listed.some((group) => !memory.listed.includes(group))) run.discardMemory({ ...memory, listed });
}

async function taggedGroups({ aws }: EksCluster, { clusterName, fromTags }: Args): Promise<string[]> {
  return fromTags ? namesWithTags(await describeNodeGroups(aws, clusterName), fromTags) : [];
}

/** It asks only EKS, since the Nodes could not be read. */
export async function unfinishedWork(run: Run<Args>): Promise<string | undefined> {
  const { args } = run;
  const access = await ClusterAccess.openEks(run);
  const { found = [] } = await access.look("reading the node groups", ({ aws }) =>
    describeNodeGroups(aws, args.clusterName),
  );
  const [name] = maybeLeftByKilledRun(found, args);
  return name && `node group ${name} is not listed and may hold pods`;
}
