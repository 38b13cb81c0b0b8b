import { isDeepStrictEqual } from "node:util";
import { ClusterAccess, type EksCluster } from "../../cluster/access";
import { SECOND } from "../../core/duration";
import type { Run } from "../../core/run";
import { writeEntry } from "./access-entries/write";
import type { Snapshot } from "./config-map/snapshot";
import { AwsAuthStore } from "./config-map/store";
import { type AccessPlan, backendOf, planAccess } from "./plan";
import type { Proposal } from "./proposal";
import type { Done } from "./request";
import type { Args, Backend } from "./schema";

/** Nobody can log in as another principal to see whether its access works, so a move allows this long. */
const TAKES_EFFECT: Readonly<Record<Backend, number>> = { accessEntries: 15 * SECOND, configMap: 5 * SECOND };
/** EKS may show a write late, so an entry that seems to need the same write again is given this long. */
const SHOWS_WITHIN = 2 * SECOND;

const NOTHING_DONE: Done = { entries: new Set(), removedFrom: [] };

type AccessRun = Run<Args, unknown, unknown, Done>;

/**
 * Writes the plan's first backend, and leaves the other to the next plan. So new access has been read back before the
 * old is taken away. A destroy starts with aws-auth, which the caller may reach only through its access entry.
 */
export async function execute({ proposal }: AccessPlan, run: AccessRun): Promise<Done> {
  const access = await ClusterAccess.openEks(run);
  if (!proposal) return access.retry("granting access", async () => run.done ?? NOTHING_DONE);

  const { live, request } = proposal;
  const done = { ...(run.done ?? NOTHING_DONE), found: [...live.entries.read.keys()] };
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
  if (request.backend && backend !== request.backend) await inCluster((eks) => letTakeEffect(eks, proposal, done));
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
 * Other mappings of this process share the write, and others still may have written since the plan. So the plan is made
 * again over the map as it is, guards included, and is written only if it does the same.
 */
function awsAuthWriter(planned: Proposal, run: AccessRun): (eks: EksCluster) => Promise<Partial<Done> | undefined> {
  const effectOf = ({ awsAuth }: Proposal): unknown[] =>
    (awsAuth?.decisions ?? []).flatMap(({ action, principal, before, after }) =>
      action ? [[action, principal, before, after]] : [],
    );
  let sent = false;
  return async (eks) => {
    const mode = eks.cluster.authenticationMode;
    if (mode !== planned.live.mode) return undefined;
    let fits = true;
    const merge = (current: Snapshot): Snapshot => {
      if (current === planned.live.awsAuth) return planned.nextAwsAuth ?? current;
      const {
        proposal,
        refusals = [],
        warnings = [],
      } = planAccess({ ...planned.live, awsAuth: current }, planned.request);
      // After a write whose reply was lost, there is nothing left to do.
      if (sent && proposal && refusals.length === 0 && !proposal.awsAuth?.ledger) return current;
      fits = !!proposal && refusals.length === 0 && isDeepStrictEqual(effectOf(proposal), effectOf(planned));
      if (fits) for (const warning of warnings) run.warn(warning);
      return (fits && proposal?.nextAwsAuth) || current;
    };
    const beforeWrite = async (): Promise<void> => {
      await run.beforeWrite();
      sent = true;
    };
    const awsAuth = await AwsAuthStore.of(eks).update({ merge, beforeWrite });
    return fits ? { awsAuth: awsAuth.configMap } : undefined;
  };
}

/** Entries that no longer fit the plan are left to the next one, and nothing is released while a grant is outstanding. */
async function writeEntries(eks: EksCluster, { entries: diff }: Proposal, done: Done): Promise<Partial<Done>> {
  const { run } = eks.aws;
  const pending = diff.decisions.filter(({ action }) => action);
  if (pending.some(({ principal }) => done.entries.has(principal)))
    await run.runtime.clock.sleep(SHOWS_WITHIN, run.signal);
  const entries = new Set(done.entries);
  let outstanding = false;
  for (const decision of pending) {
    if (decision.released && outstanding) break;
    if (await writeEntry(eks, decision, diff)) entries.add(decision.principal);
    else outstanding ||= !decision.released;
  }
  return { entries };
}

function letTakeEffect({ aws }: EksCluster, { live, request, entries }: Proposal, done: Done): Promise<void> {
  const { wait, runtime } = aws.run;
  const now = runtime.clock.now();
  const granted = entries.decisions
    .filter(({ released }) => !released)
    .map(({ principal }) => live.entries.read.get(principal));
  const age = Math.min(...granted.map((entry) => aws.now() - (entry?.changedAt ?? -Infinity)));
  // aws-auth does not say when an entry was written, so one that an earlier run wrote counts as new.
  const changedAt = done.lastWriteAt ?? (request.backend === "accessEntries" ? now - Math.max(0, age) : now);
  const effectiveAt = changedAt + TAKES_EFFECT[request.backend ?? "configMap"];
  return wait.until<void>("moving access", async () =>
    runtime.clock.now() >= effectiveAt ? { done: undefined } : { working: "letting the new access take effect" },
  );
}
