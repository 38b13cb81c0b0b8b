import { randomUUID } from "node:crypto";
import type { Update } from "@aws-sdk/client-eks";
import type { Aws } from "../../aws/connection";
import {
  type Cluster,
  describeAddon,
  describeCluster,
  describeNodeGroup,
  describeUpdate,
  eks,
  issueInWords,
} from "../../aws/eks";
import { AwsError } from "../../aws/errors";
import { LOOSEN_BUDGET, orForceEviction } from "../../causes/eviction";
import { NODE_GROUP_FIXES } from "../../causes/health-issues";
import { requireUsable } from "../../cluster/status";
import { UpdateLog } from "../../cluster/updates";
import { SECOND } from "../../core/duration";
import { Obstacle, UserError } from "../../core/errors";
import { inWords } from "../../core/render";
import type { Poll } from "../../core/wait";
import { clusterWasReplaced } from "./inventory";
import { releaseIn, versionIn } from "./observe";
import { changeOf, type Seen, scopeOf, subjectOf, type UpgradeRun, type VersionUpdate } from "./step";
import { compareVersions } from "./versions";

/** How long EKS may go on showing the old version after its update has succeeded. */
const STALE_FOR = 30 * SECOND;

/** The control plane, a node group or an add-on, as EKS shows it now. */
interface Target {
  readonly version?: string | undefined;
  readonly releaseVersion?: string | undefined;
  readonly status?: string | undefined;
  readonly serviceAccountRoleArn?: string | undefined;
}

/** Joins or starts the step's update, and follows it to its end. Anything unforeseen is an obstacle, for a new plan. */
export async function runUpdate(aws: Aws, run: UpgradeRun, step: VersionUpdate, seen: Seen): Promise<void> {
  const { wait, args, prior, runtime } = run;
  const { clusterName } = args;
  const subject = subjectOf(step);
  const phase = step.onlyWait
    ? `waiting for the update of ${subject}`
    : `upgrading ${subject} from ${step.from} to ${step.to}`;
  const clusterLog = new UpdateLog(aws, { name: clusterName }, prior?.memory?.endedUpdates);
  const log = step.kind === "control plane" ? clusterLog : new UpdateLog(aws, scopeOf(clusterName, step));
  const describe = (): Promise<Target | undefined> => describeTarget(aws, clusterName, step, seen);
  const matches = (update: Update): boolean => carriesOut(update, step);
  const began = runtime.clock.now();
  // Each step has a new token, because EKS answers an old token with the old update, even one that failed.
  const token = randomUUID();
  let history: ReadonlySet<string | undefined> | undefined;

  // It finds the step's own update or one that blocks it, with the log that it is in.
  const found = await wait.until(phase, async (): Promise<Poll<[Update, UpdateLog] | undefined>> => {
    const running = await log.running();
    history ??= new Set(log.ended);
    // If a reply was lost, the step's update may have ended already. Updates that ended before the step do not count.
    const own = running.find(matches) ?? log.finished.find((update) => matches(update) && !history?.has(update.id));
    const update = own ?? running[0];
    if (update) return { done: [update, log] };
    const [ofCluster] = log === clusterLog ? [] : await clusterLog.running();
    if (ofCluster) return { done: [ofCluster, clusterLog] };

    // An update to a version below the live one starts a rollback, so the version is read just before the write.
    const live = await describe();
    if (live?.status === "CREATING" || live?.status === "UPDATING") return { working: `EKS says ${live.status}` };
    if (step.onlyWait || live?.version !== step.from) return { done: undefined };
    if (step.release && step.from === step.to && live.releaseVersion !== step.release.from) return { done: undefined };
    const latest = log.finished.at(-1);
    if (latest?.status === "Successful" && matches(latest) && runtime.clock.now() - began < STALE_FOR) {
      return { working: `update ${latest.id} has succeeded, but EKS still shows ${live.version}` };
    }
    const { update: started } = await start(aws, clusterName, step, live, token).catch((error: unknown) => {
      throw explainRefusal(error, step);
    });
    if (!started?.id) throw new Obstacle("EKS named no update in its reply");
    return { done: [started, log] };
  });
  if (!found && step.onlyWait) return;
  if (!found) throw new Obstacle(`${subject} has changed since the plan`);

  const [{ id = "", type }, { scope }] = found;
  const isOwn = scope === log.scope && matches(found[0]);
  const ended = await wait.until<Update | undefined>(phase, async () => {
    const update = await describeUpdate(aws, scope, id);
    if (!update?.status && !(await describe())) return { done: undefined };
    if (!update?.status) throw new Obstacle(`EKS does not show update ${id}`);
    if (update.status !== "InProgress") return { done: update };
    return { working: isOwn ? `update ${id} is in progress` : `waiting out ${type} ${id}` };
  });
  if (!isOwn) throw new Obstacle(`${type} ${id} came first`);
  // Deleting a node group or an add-on ends its update, and deletes the update's record too.
  if (!ended || (ended.status !== "Successful" && !(await describe()))) throw new Obstacle(`${subject} was deleted`);
  // The status is ACTIVE after a failed update too, so only the update's own status shows the result.
  if (ended.status !== "Successful") throw new UserError(failureOf(step, ended));
  await wait.retry(phase, async () => {
    const { version = step.to, releaseVersion, status } = (await describe()) ?? {};
    if (compareVersions(version, step.to) < 0) throw new Obstacle(`EKS still shows ${version}`);
    if (step.release && releaseVersion && compareVersions(releaseVersion, step.release.to) < 0) {
      throw new Obstacle(`EKS still shows ${releaseVersion}`);
    }
    if (status !== "DEGRADED") return;
    run.warn(`After its update to ${step.to}, ${subject} is DEGRADED. Its health in EKS says why.`);
  });
}

/** An update of a node group to the same version with another image is someone else's. */
function carriesOut(update: Update, { to, release }: VersionUpdate): boolean {
  const image = releaseIn(update) ?? release?.to;
  return versionIn(update) === to && update.type !== "VersionRollback" && (!release || image === release.to);
}

export async function requireSameCluster(aws: Aws, name: string, seen: Seen): Promise<Cluster> {
  const cluster = await describeCluster(aws, name);
  const message = clusterWasReplaced(seen, cluster?.incarnation);
  if (message) throw new UserError(message);
  return requireUsable(cluster, aws);
}

/** `undefined` if the step no longer applies: its target is deleted, or the control plane has moved under it. */
async function describeTarget(
  aws: Aws,
  clusterName: string,
  step: VersionUpdate,
  seen: Seen,
): Promise<Target | undefined> {
  const cluster = await requireSameCluster(aws, clusterName, seen);
  if (step.kind === "control plane") return cluster;
  const target =
    step.kind === "node group"
      ? await describeNodeGroup(aws, clusterName, step.name)
      : await describeAddon(aws, clusterName, step.name).then(
          (addon) => addon && { ...addon, version: addon.addonVersion },
        );
  return target?.status === "DELETING" || cluster.version !== seen.version ? undefined : target;
}

function start(
  aws: Aws,
  clusterName: string,
  { kind, name, to, release, force }: VersionUpdate,
  { serviceAccountRoleArn }: Target,
  clientRequestToken: string,
): Promise<{ readonly update?: Update | undefined }> {
  if (kind === "control plane") {
    const input = { name: clusterName, version: to, force: force || undefined, clientRequestToken };
    return aws.write(eks, "UpdateClusterVersion", input);
  }
  if (kind === "node group") {
    // Without a version, EKS would choose one.
    const input = {
      clusterName,
      nodegroupName: name,
      version: to,
      releaseVersion: release?.to,
      force,
      clientRequestToken,
    };
    return aws.write(eks, "UpdateNodegroupVersion", input);
  }
  // EKS keeps the configuration and Pod Identity associations if they are left out. The role may fall back to the
  // node's, so it is sent again.
  const kept = { serviceAccountRoleArn, resolveConflicts: "PRESERVE" as const };
  const input = { clusterName, addonName: name, addonVersion: to, ...kept, clientRequestToken };
  return aws.write(eks, "UpdateAddon", input);
}

/** EKS's own message does not say which node group or add-on it is about. */
function explainRefusal(error: unknown, step: VersionUpdate): unknown {
  if (!(error instanceof AwsError)) return error;
  return error.code === "ResourceInUseException"
    ? new Obstacle(`EKS says that it is busy, but shows no update: ${error.reason}`)
    : new UserError(`could not ${inWords(changeOf(step))}: ${error.message}`);
}

function failureOf(step: VersionUpdate, { id, status, errors = [] }: Update): string {
  const causes = errors.map(
    ({ errorCode: code, errorMessage: message, resourceIds }) => `\n  ${issueInWords({ code, message, resourceIds })}`,
  );
  const fixes = (step.kind === "node group" ? errors : []).flatMap(({ errorCode: code }) =>
    code === "PodEvictionFailure"
      ? orForceEviction(LOOSEN_BUDGET, "end such pods")
      : (NODE_GROUP_FIXES.get(code) ?? []),
  );
  const advice = [...new Set(fixes)].map((fix) => `\n${fix}`).join("");
  return `could not ${inWords(changeOf(step))}: update ${id} ended as ${status}.${causes.join("")}${advice}`;
}
