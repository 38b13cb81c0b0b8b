import { isDeepStrictEqual } from "node:util";
import { Aws } from "../../aws/connection";
import { describeCluster } from "../../aws/eks";
import { ClusterAccess, type EksCluster } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import { Obstacle } from "../../core/errors";
import type { Run } from "../../core/run";
import { SharedRead } from "../../core/shared-read";
import { awaitPrincipals } from "./access-entries/read";
import { awaitEntries, writeEntry } from "./access-entries/write";
import { AwsAuthStore } from "./config-map/store";
import { planAccess } from "./plan";
import type { Proposal } from "./proposal";
import type { Write } from "./request";
import type { Args } from "./schema";
import type { Operation } from "./steps";

export async function execute(operation: Operation, run: Run<Args>): Promise<Write | undefined> {
  if (operation.kind === "pause") return pause(run, operation.ms);
  const access = await ClusterAccess.openEks(run);
  if (operation.kind === "awaitCluster") return access.retry("granting access", async () => undefined);

  const { proposal } = operation;
  const { live, request, entries } = proposal;
  if (operation.kind === "awaitIam") return awaitPrincipals(await Aws.connect(run), operation.arns);
  if (operation.kind === "awaitEntries") {
    return awaitEntries(await Aws.connect(run), run.args.clusterName, operation.decisions, entries);
  }

  const write = async (eks: EksCluster): Promise<Write | undefined> => {
    if (eks.cluster.authenticationMode !== live.mode) return undefined;
    if (operation.kind === "writeAwsAuth") return writeAwsAuth(eks, proposal);
    const { decision } = operation;
    const fits = await writeEntry(eks, decision, live.entries.read.get(decision.principal), entries);
    return fits ? { entry: decision, found: live.entries.read } : undefined;
  };
  const granting = operation.kind === "writeEntry" ? operation.decision.from : request.backend === "configMap";
  const phase = granting ? "granting access" : "releasing access";
  const written = await (request.backend ? access.retry(phase, write) : access.unlessGone(phase, write));
  if (!written) throw new Obstacle("the cluster's access has changed since it was read");
  return written;
}

/**
 * aws-auth may have changed since the plan, and other mappings in this process share the write. So the plan is made
 * again from the current map, guards included, and is written only if its changes are the same.
 */
async function writeAwsAuth(eks: EksCluster, planned: Proposal): Promise<Write | undefined> {
  const { aws, cluster } = eks;
  const { run } = aws;
  const effectOf = ({ awsAuth, retired }: Proposal): unknown[] => [
    ...(awsAuth?.decisions ?? []).flatMap(({ action, principal, before, after }) =>
      action ? [[action, principal, before, after]] : [],
    ),
    ...retired,
  ];
  let fits = true;
  const { configMap } = await AwsAuthStore.of(eks).update({
    beforeWrite: () => run.beforeWrite(),
    merge(current) {
      if (current === planned.live.awsAuth) return planned.nextAwsAuth ?? current;
      const live = { ...planned.live, awsAuth: current };
      const { steps = [], refusals = [], warnings = [] } = planAccess(live, planned.request);
      const [again] = steps.flatMap(({ operation }) => (operation.kind === "writeAwsAuth" ? operation.proposal : []));
      // Nothing is left to write if the reply to an earlier attempt was lost.
      fits = refusals.length === 0 && (!again || isDeepStrictEqual(effectOf(again), effectOf(planned)));
      if (!fits || !again) return current;
      for (const warning of warnings) run.warn(warning);
      return again.nextAwsAuth ?? current;
    },
  });
  if (!fits) return undefined;
  // The mode may have become API meanwhile, so the next plan must not use a description from before the write. From
  // CONFIG_MAP that takes two updates of the cluster, so there the mappings of a process share one check.
  const checks = aws.shared(["mode-check", cluster.name], () => new SharedRead<unknown>(run.runtime.clock));
  await checks.get(planned.live.mode === "CONFIG_MAP" ? 5 * SECOND : 0, () => describeCluster(aws, cluster.name, 0));
  return { awsAuth: configMap, keptEntries: planned.kept.accessEntries, found: planned.live.entries.read };
}

function pause({ wait, runtime: { clock }, signal }: Run<Args>, ms: number): Promise<undefined> {
  const end = clock.now() + ms;
  return wait.until("granting access", async () => {
    await clock.sleep(Math.min(end - clock.now(), SECOND), signal);
    return clock.now() >= end ? { done: undefined } : { working: "letting the new access take effect", paced: true };
  });
}
