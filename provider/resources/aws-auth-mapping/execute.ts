import { isDeepStrictEqual } from "node:util";
import { principalKey } from "../../aws/arn";
import { Aws } from "../../aws/connection";
import { describeCluster } from "../../aws/eks";
import { ClusterAccess, type EksCluster } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import type { Run } from "../../core/legacy";
import { SharedRead } from "../../core/shared-read";
import type { EntryDecision } from "./access-entries/entry";
import { writeEntry } from "./access-entries/write";
import { hasOtherWriters } from "./config-map/advice";
import type { Snapshot } from "./config-map/snapshot";
import { AwsAuthStore } from "./config-map/store";
import { changesAccess } from "./decision";
import { type AccessPlan, planAccess } from "./plan";
import type { Proposal } from "./proposal";
import type { CompletedWrites } from "./request";
import type { Args, Backend } from "./schema";

/** A caller cannot test another principal's login, so a move waits this long before it removes the old access. */
const PROPAGATION_DELAY: Readonly<Record<Backend, number>> = { accessEntries: 15 * SECOND, configMap: 5 * SECOND };
/** EKS is eventually consistent, so an entry that seems to need the same write again is first given this long. */
const READ_AFTER_WRITE_DELAY = 2 * SECOND;

/** Another run deletes an entry this long after reading it at most, so a claim that is still there by then holds. */
const SHARED_CLAIM_DELAY = 2 * SECOND;
/** A tool that restores aws-auth needs a moment to react, so a write to a map that has other writers is read back late. */
const RESTORE_DELAY = SECOND / 2;

const NO_WRITES: CompletedWrites = { entries: new Set(), removedFrom: [] };

type AccessRun = Run<Args, unknown, unknown, CompletedWrites>;

/**
 * Does one of three things, and leaves the rest to the next plan: it grants access entries, writes aws-auth, or releases
 * access entries. So new access is read back before the old is removed, and the caller keeps its access entry for as long
 * as it needs to reach aws-auth.
 */
export async function execute({ proposal }: AccessPlan, run: AccessRun): Promise<CompletedWrites> {
  const access = await ClusterAccess.openEks(run);
  if (!proposal) return access.retry("granting access", async () => run.done ?? NO_WRITES);

  const { live, request } = proposal;
  const { clock } = run.runtime;
  const done = { ...(run.done ?? NO_WRITES), found: [...live.entries.read.keys()] };
  const pending = proposal.entries.decisions.filter(({ action }) => action);
  const grants = pending.filter(({ from }) => from);
  const backend = grants.length === 0 && proposal.writesAwsAuth ? "configMap" : "accessEntries";
  const decisions =
    backend === "configMap" ? (proposal.awsAuth?.decisions ?? []) : grants.length > 0 ? grants : pending;
  if (backend === "accessEntries" && pending.length === 0) return done;

  const granting = backend === "configMap" ? request.backend === backend : grants.length > 0;
  const phase = granting ? "granting access" : "releasing access";
  const inCluster = <T>(step: (eks: EksCluster) => Promise<T>): Promise<T | undefined> =>
    request.backend ? access.retry(phase, step) : access.unlessGone(phase, step);
  if (!granting && !done.waited && (await inCluster((eks) => waitForPropagation(eks, proposal, backend, done)))) {
    return { ...done, waited: true };
  }
  const write =
    backend === "configMap"
      ? awsAuthWriter(proposal, run)
      : (eks: EksCluster) => writeEntries(eks, proposal, decisions as EntryDecision[], done);
  const written = await inCluster(async (eks) =>
    eks.cluster.authenticationMode === live.mode ? write(eks) : undefined,
  );
  if (!written) return done;
  const lastWriteAt = clock.now();
  if (backend === "accessEntries" && decisions.some(({ action, unowned }) => action === "share" && !unowned)) {
    await clock.sleep(SHARED_CLAIM_DELAY, run.signal);
  }
  if (backend === "configMap" && granting && live.awsAuth && hasOtherWriters(live.awsAuth)) {
    await clock.sleep(RESTORE_DELAY, run.signal);
  }
  // The mode may have become API meanwhile, so the next plan must not use a description from before the write.
  // From CONFIG_MAP that takes two updates of the cluster, so there the mappings of a process share one check.
  if (backend === "configMap") {
    const aws = await Aws.connect(run);
    const checks = aws.shared(["mode-check", run.args.clusterName], () => new SharedRead<unknown>(clock));
    await checks.get(live.mode === "CONFIG_MAP" ? 5 * SECOND : 0, () => describeCluster(aws, run.args.clusterName, 0));
  }
  const removes = decisions.some(({ action }) => action === "remove");
  const removedFrom = removes ? [...new Set([...done.removedFrom, backend] as const)] : done.removedFrom;
  return { ...done, ...written, removedFrom, lastWriteAt, waited: false };
}

/**
 * aws-auth may have changed since the plan, and other mappings in this process share the write. So the plan is made
 * again from the current map, guards included, and is written only if its changes are the same.
 */
function awsAuthWriter(
  planned: Proposal,
  run: AccessRun,
): (eks: EksCluster) => Promise<Partial<CompletedWrites> | undefined> {
  const effectOf = ({ awsAuth, retired }: Proposal): unknown[] => [
    ...(awsAuth?.decisions ?? []).flatMap(({ action, principal, before, after }) =>
      action ? [[action, principal, before, after]] : [],
    ),
    ...retired,
  ];
  let sent = false;
  return async (eks) => {
    let matchesPlan = true;
    const merge = (current: Snapshot): Snapshot => {
      if (current === planned.live.awsAuth) return planned.nextAwsAuth ?? current;
      const {
        proposal,
        refusals = [],
        warnings = [],
      } = planAccess({ ...planned.live, awsAuth: current }, planned.request);
      // After a write whose reply was lost, there is nothing left to do.
      if (sent && proposal && refusals.length === 0 && !proposal.writesAwsAuth) return current;
      matchesPlan = !!proposal && refusals.length === 0 && isDeepStrictEqual(effectOf(proposal), effectOf(planned));
      if (matchesPlan) for (const warning of warnings) run.warn(warning);
      return (matchesPlan && proposal?.nextAwsAuth) || current;
    };
    const beforeWrite = async (): Promise<void> => {
      await run.beforeWrite();
      sent = true;
    };
    const awsAuth = await AwsAuthStore.of(eks).update({ merge, beforeWrite });
    return matchesPlan ? { awsAuth: awsAuth.configMap } : undefined;
  };
}

/** An entry that has changed since the plan is left to the next plan. */
async function writeEntries(
  eks: EksCluster,
  { live, entries: diff }: Proposal,
  pending: readonly EntryDecision[],
  done: CompletedWrites,
): Promise<Partial<CompletedWrites>> {
  const { run } = eks.aws;
  if (pending.some(({ principal }) => done.entries.has(principal)))
    await run.runtime.clock.sleep(READ_AFTER_WRITE_DELAY, run.signal);
  const entries = new Set(done.entries);
  for (const decision of pending) {
    const seen = live.entries.read.get(decision.principal);
    if (await writeEntry(eks, decision, seen, diff)) entries.add(decision.principal);
  }
  return { entries };
}

/** Waits until the access that replaces what is to be released has taken effect. Returns whether it had to wait. */
async function waitForPropagation(
  { aws }: EksCluster,
  { live, request, awsAuth }: Proposal,
  releasedFrom: Backend,
  done: CompletedWrites,
): Promise<boolean> {
  const { wait, runtime } = aws.run;
  const now = runtime.clock.now();
  const other = releasedFrom === "configMap" ? "accessEntries" : "configMap";
  const changed = (awsAuth?.decisions ?? []).filter(changesAccess).map(({ principal }) => principalKey(principal));
  const age = Math.min(...changed.map((key) => aws.now() - (live.entries.changedAt?.get(key) ?? -Infinity)));
  // aws-auth does not say when an entry was written, so one that an earlier run wrote counts as new.
  const moved = request.backend !== other ? -Infinity : (done.lastWriteAt ?? (other === "configMap" ? now : -Infinity));
  const changedAt = other === "configMap" ? moved : Math.max(moved, now - Math.max(0, age));
  const effectiveAt = changedAt + PROPAGATION_DELAY[other];
  if (now >= effectiveAt) return false;
  return wait.until<boolean>("moving access", async () =>
    runtime.clock.now() >= effectiveAt ? { done: true } : { working: "letting the new access take effect" },
  );
}
