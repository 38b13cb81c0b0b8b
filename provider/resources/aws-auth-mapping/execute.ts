import { isDeepStrictEqual } from "node:util";
import { ClusterAccess, type EksCluster } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import type { Run } from "../../core/legacy";
import { writeEntry } from "./access-entries/write";
import type { Snapshot } from "./config-map/snapshot";
import { AwsAuthStore } from "./config-map/store";
import { type AccessPlan, backendOf, planAccess } from "./plan";
import type { Proposal } from "./proposal";
import type { CompletedWrites } from "./request";
import type { Args, Backend } from "./schema";

/** A caller cannot test another principal's login, so a move waits this long before it removes the old access. */
const PROPAGATION_DELAY: Readonly<Record<Backend, number>> = { accessEntries: 15 * SECOND, configMap: 5 * SECOND };
/** EKS is eventually consistent, so an entry that seems to need the same write again is first given this long. */
const READ_AFTER_WRITE_DELAY = 2 * SECOND;

const NO_WRITES: CompletedWrites = { entries: new Set(), removedFrom: [] };

type AccessRun = Run<Args, unknown, unknown, CompletedWrites>;

/**
 * Writes to one backend and leaves the other to the next plan, so new access is read back before the old is removed. A
 * destroy starts with aws-auth, because the caller may need its access entry to reach it.
 */
export async function execute({ proposal }: AccessPlan, run: AccessRun): Promise<CompletedWrites> {
  const access = await ClusterAccess.openEks(run);
  if (!proposal) return access.retry("granting access", async () => run.done ?? NO_WRITES);

  const { live, request } = proposal;
  const done = { ...(run.done ?? NO_WRITES), found: [...live.entries.read.keys()] };
  const writes = {
    configMap: !!proposal.awsAuth?.ledger,
    accessEntries: proposal.entries.decisions.some(({ action }) => action),
  };
  const order: Backend[] =
    request.backend === "accessEntries" ? ["accessEntries", "configMap"] : ["configMap", "accessEntries"];
  const backend = order.find((each) => writes[each]);
  if (!backend) return done;

  const phase = backend === request.backend ? "granting access" : "releasing access";
  const inCluster = <T>(step: (eks: EksCluster) => Promise<T>): Promise<T | undefined> =>
    request.backend ? access.retry(phase, step) : access.unlessGone(phase, step);
  if (request.backend && backend !== request.backend) await inCluster((eks) => waitForPropagation(eks, proposal, done));
  const write =
    backend === "configMap" ? awsAuthWriter(proposal, run) : (eks: EksCluster) => writeEntries(eks, proposal, done);
  const written = await inCluster(write);
  if (!written) return done;
  const removes = proposal.decisions.some(
    (decision) => decision.action === "remove" && backendOf(decision) === backend,
  );
  const removedFrom = removes ? [...new Set([...done.removedFrom, backend])] : done.removedFrom;
  return { ...done, ...written, removedFrom, lastWriteAt: run.runtime.clock.now() };
}

/**
 * aws-auth may have changed since the plan, and other mappings in this process share the write. So the plan is made
 * again from the current map, guards included, and is written only if its changes are the same.
 */
function awsAuthWriter(
  planned: Proposal,
  run: AccessRun,
): (eks: EksCluster) => Promise<Partial<CompletedWrites> | undefined> {
  const effectOf = ({ awsAuth }: Proposal): unknown[] =>
    (awsAuth?.decisions ?? []).flatMap(({ action, principal, before, after }) =>
      action ? [[action, principal, before, after]] : [],
    );
  let sent = false;
  return async (eks) => {
    const mode = eks.cluster.authenticationMode;
    if (mode !== planned.live.mode) return undefined;
    let matchesPlan = true;
    const merge = (current: Snapshot): Snapshot => {
      if (current === planned.live.awsAuth) return planned.nextAwsAuth ?? current;
      const {
        proposal,
        refusals = [],
        warnings = [],
      } = planAccess({ ...planned.live, awsAuth: current }, planned.request);
      // After a write whose reply was lost, there is nothing left to do.
      if (sent && proposal && refusals.length === 0 && !proposal.awsAuth?.ledger) return current;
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

/**
 * An entry that has changed since the plan is left to the next plan. Nothing is released until every grant is written.
 */
async function writeEntries(
  eks: EksCluster,
  { entries: diff }: Proposal,
  done: CompletedWrites,
): Promise<Partial<CompletedWrites>> {
  const { run } = eks.aws;
  const pending = diff.decisions.filter(({ action }) => action);
  if (pending.some(({ principal }) => done.entries.has(principal)))
    await run.runtime.clock.sleep(READ_AFTER_WRITE_DELAY, run.signal);
  const entries = new Set(done.entries);
  let grantPending = false;
  for (const decision of pending) {
    if (decision.released && grantPending) break;
    if (await writeEntry(eks, decision, diff)) entries.add(decision.principal);
    else grantPending ||= !decision.released;
  }
  return { entries };
}

function waitForPropagation(
  { aws }: EksCluster,
  { live, request, entries }: Proposal,
  done: CompletedWrites,
): Promise<void> {
  const { wait, runtime } = aws.run;
  const now = runtime.clock.now();
  const granted = entries.decisions
    .filter(({ released }) => !released)
    .map(({ principal }) => live.entries.read.get(principal));
  const age = Math.min(...granted.map((entry) => aws.now() - (entry?.changedAt ?? -Infinity)));
  // aws-auth does not say when an entry was written, so one that an earlier run wrote counts as new.
  const changedAt = done.lastWriteAt ?? (request.backend === "accessEntries" ? now - Math.max(0, age) : now);
  const effectiveAt = changedAt + PROPAGATION_DELAY[request.backend ?? "configMap"];
  return wait.until<void>("moving access", async () =>
    runtime.clock.now() >= effectiveAt ? { done: undefined } : { working: "letting the new access take effect" },
  );
}
