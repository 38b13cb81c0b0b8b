import type { V1DaemonSet, V1Deployment, V1Job, V1StatefulSet } from "@kubernetes/client-node" with {
  "resolution-mode": "import",
};
import type { KubeObject } from "./objects";
import {
  BEING_DELETED,
  conditionOf,
  conditionVerdict,
  done,
  failed,
  isBeingDeleted,
  isStale,
  NOT_OBSERVED,
  pending,
  reasonOf,
  type Verdict,
} from "./verdict";

const VERDICT_BY_KIND: Readonly<Record<string, (object: never) => Verdict>> = {
  "apps/v1 Deployment": deployment,
  "apps/v1 StatefulSet": statefulSet,
  "apps/v1 DaemonSet": daemonSet,
  "batch/v1 Job": job,
};

export function hasRollout({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return `${apiVersion} ${kind}` in VERDICT_BY_KIND;
}

/** How the object's current generation is doing. `condition` is `Type` or `Type=Status`, and serves for any kind. */
export function rolloutVerdict(object: KubeObject, condition?: string): Verdict {
  if (isBeingDeleted(object)) return BEING_DELETED;
  // The status of an earlier generation, an exceeded deadline included, says nothing about this one.
  const judge = VERDICT_BY_KIND[`${object.apiVersion} ${object.kind}`];
  const workload = isStale(object) ? NOT_OBSERVED : judge?.(object as never);
  if (condition === undefined) return workload ?? failed("its kind has no rollout");
  const verdict = conditionVerdict(object, condition);
  return verdict.is === "pending" && workload?.is === "failed" ? workload : verdict;
}

/** A value that identifies one exceeded progress deadline of a Deployment. `undefined` if its status shows none. */
export function exceededDeadline(object: object): string | undefined {
  const { reason, lastUpdateTime, message } = conditionOf(object, "Progressing") ?? {};
  return reason === "ProgressDeadlineExceeded" ? `${lastUpdateTime} ${message}` : undefined;
}

/** Whether a Deployment finished rolling out its present template, whatever has become of the pods since. */
export function hasRolledOutBefore(object: KubeObject): boolean {
  const { spec, status = {} } = object as V1Deployment;
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0 } = status;
  const isCurrent = observedGeneration >= (object.metadata.generation ?? 0);
  const allUpdated = updatedReplicas >= Math.max(replicas, spec?.replicas ?? 1);
  return isCurrent && allUpdated && conditionOf(object, "Progressing")?.reason === "NewReplicaSetAvailable";
}

/**
 * The verdict just after a workload has got a template that none of its pods has. `undefined` if some pods are of an
 * older template, since the new one may be theirs.
 */
export function verdictOnNewTemplate(object: KubeObject): Verdict | undefined {
  const { status = {} } = object as { status?: Readonly<Record<string, number | undefined>> };
  const all = status.replicas ?? status.currentNumberScheduled ?? 0;
  if (all > (status.updatedReplicas ?? status.updatedNumberScheduled ?? 0)) return undefined;
  const noneUpdated = { ...status, updatedReplicas: 0, updatedNumberScheduled: 0, updateRevision: "new" };
  return VERDICT_BY_KIND[`${object.apiVersion} ${object.kind}`]?.({ ...object, status: noneUpdated } as never);
}

export function quotedResume({ name, namespace }: V1Deployment["metadata"] = {}): string {
  return `\`kubectl rollout resume deployment/${name} -n ${namespace}\``;
}

function deployment(object: V1Deployment): Verdict {
  const wanted = object.spec?.replicas ?? 1;
  const { replicas = 0, updatedReplicas: updated = 0, availableReplicas: available = 0 } = object.status ?? {};
  const counts = `${updated} of ${wanted} updated, ${replicas - updated} old, ${available} available`;
  // A paused Deployment still scales and starts pods, so it fails only if it needs a new ReplicaSet. Pausing leaves an
  // exceeded deadline in the status, so this comes first.
  const neverRolled =
    wanted > 0 && updated === 0 && !object.metadata?.annotations?.["deployment.kubernetes.io/revision"];
  if (object.spec?.paused && (replicas > updated || neverRolled)) {
    return failed(`it is paused with work pending (${counts}). Resume it with ${quotedResume(object.metadata)}`);
  }
  if (exceededDeadline(object)) {
    return { ...failed(`its progress deadline was exceeded, with ${counts}`), state: counts, deadlineExceeded: true };
  }
  if (updated >= wanted && replicas <= updated && available >= updated) return done(counts);
  const failure = conditionOf(object, "ReplicaFailure");
  return { ...pending(counts + (failure?.status === "True" ? reasonOf(failure) : "")), state: counts };
}

function statefulSet({ spec, status }: V1StatefulSet): Verdict {
  const wanted = spec?.replicas ?? 1;
  const { replicas = 0, readyReplicas: ready = 0, updatedReplicas: updated = 0 } = status ?? {};
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const toUpdate = Math.max(0, wanted - (rollingUpdate?.partition ?? 0));
  const counts = `${updated} of ${toUpdate} updated, ${ready} of ${wanted} ready`;
  const revising = status?.updateRevision !== status?.currentRevision;
  if (type === "OnDelete" && revising && updated < Math.min(wanted, replicas)) return onDelete(counts);
  // The updated pods may be just those that a scale-down is about to remove, so the count does not prove the rollout
  // yet.
  if (revising && replicas > wanted && updated < replicas) return pending(`${counts}, ${replicas - wanted} to remove`);
  const revised = rollingUpdate || type === "OnDelete" ? updated >= toUpdate : !revising;
  return ready >= wanted && revised ? done(counts) : pending(counts);
}

function daemonSet({ spec, status }: V1DaemonSet): Verdict {
  const { desiredNumberScheduled: wanted = 0, updatedNumberScheduled: updated = 0 } = status ?? {};
  const { numberAvailable: available = 0, currentNumberScheduled: scheduled = 0 } = status ?? {};
  const counts = `${updated} of ${wanted} updated, ${available} available`;
  if (spec?.updateStrategy?.type === "OnDelete" && updated < scheduled) return onDelete(counts);
  return updated >= wanted && available >= wanted ? done(counts) : pending(counts);
}

function onDelete(counts: string): Verdict {
  return failed(`its update strategy is OnDelete, so it will not finish until its old pods are deleted (${counts})`);
}

function job(object: V1Job): Verdict {
  const { active = 0, succeeded = 0, failed: failures = 0 } = object.status ?? {};
  const counts = `${active} active, ${succeeded} succeeded, ${failures} failed`;
  const failure = conditionOf(object, "Failed");
  if (conditionOf(object, "Complete")?.status === "True") return done(counts);
  if (failure?.status === "True") return failed(`the Job failed${reasonOf(failure)}`);
  return pending(object.spec?.suspend ? "the Job is suspended" : counts);
}
