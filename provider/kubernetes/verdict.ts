import { isDeepStrictEqual } from "node:util";
import { isRecord, mapValues, type Path, pickBy, valueAt } from "../core/values";
import type { KubeObject } from "./objects";

/** What one version of an object says about a wait for it. */
export interface Verdict {
  readonly is: "done" | "pending" | "failed";
  readonly message: string;
  /**
   * What distinguishes this state from others. It is set if the message also holds something, such as a time, whose
   * change is no progress.
   */
  readonly state?: string;
  /** The failure is a Deployment's exceeded progress deadline. */
  readonly deadlineExceeded?: boolean;
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly observedGeneration?: number;
  readonly lastUpdateTime?: string;
}

export const done = (message: string): Verdict => ({ is: "done", message });
export const pending = (message: string): Verdict => ({ is: "pending", message });
export const failed = (message: string): Verdict => ({ is: "failed", message });
export const NOT_OBSERVED: Verdict = pending("its controller has not seen the latest change");
export const BEING_DELETED: Verdict = pending("it is being deleted");

/** The controllers of these kinds always report a generation, so a status without one has not been written yet. */
const REPORTS_GENERATION = /^apps\/v1 (Deployment|StatefulSet|DaemonSet|ReplicaSet)$/;

export function isJob({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return apiVersion === "batch/v1" && kind === "Job";
}

/** A Job's clean-up may begin the moment that it ends, so its outcome still counts then. */
export function isBeingDeleted(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined && !isJob(object);
}

/**
 * Whether the field at `path` is part of a status that describes an earlier generation. A condition that has its own
 * `observedGeneration` is judged by that, since controllers update the status's less often.
 */
export function isStale(object: KubeObject, path: Path = ["status"]): boolean {
  if (path[0] !== "status") return false;
  if (isOutdatedApplication(object)) return true;
  const always = REPORTS_GENERATION.test(`${object.apiVersion} ${object.kind}`);
  let observed = valueAt(object, ["status", "observedGeneration"]) ?? (always ? 0 : undefined);
  for (let depth = 2; depth <= path.length; depth++) {
    const part = valueAt(object, path.slice(0, depth));
    if (!isRecord(part)) continue;
    // A status can hold a copy of another object, whose conditions count that object's generations.
    if (isRecord(part.metadata) && "generation" in part.metadata) break;
    if (path[depth - 2] === "conditions") observed = part.observedGeneration ?? observed;
  }
  // Argo Rollouts reports the generation as a string.
  return Number(observed) < (object.metadata.generation ?? 0);
}

/** A custom resource's status can have any shape, so this is empty unless it has a list of conditions. */
export function conditionsOf(object: object): Condition[] {
  const conditions = valueAt(object, ["status", "conditions"]);
  return Array.isArray(conditions) ? conditions : [];
}

export function conditionOf(object: object, type: string): Condition | undefined {
  return conditionsOf(object).find((each) => equalsIgnoringCase(each?.type, type));
}

/** Whether the condition of this type, or the status if there is none, describes an earlier generation. */
export function isConditionStale(object: KubeObject, type: string): boolean {
  const at = conditionsOf(object).findIndex((each) => equalsIgnoringCase(each?.type, type));
  return isStale(object, ["status", "conditions", at]);
}

/** `wanted` is `Type` or `Type=Status`. */
export function conditionVerdict(object: KubeObject, wanted: string): Verdict {
  const [type = "", status = "True"] = wanted.split("=");
  if (isConditionStale(object, type)) return NOT_OBSERVED;
  const found = conditionOf(object, type);
  if (!found) return pending(`it has no condition ${type}`);
  const message = `${type} is ${found.status}`;
  if (equalsIgnoringCase(found.status, status)) return done(message);
  return { ...pending(message + reasonOf(found)), state: `${message} ${found.reason}` };
}

/** Such as " (Failed: no such issuer)", to follow a phrase. It is empty if there is neither a reason nor a message. */
export function reasonOf({ reason, message }: { readonly reason?: unknown; readonly message?: unknown }): string {
  const text = [reason, message].filter((each) => typeof each === "string" && each !== "").join(": ");
  return text && ` (${text})`;
}

function equalsIgnoringCase(found: unknown, wanted: string): boolean {
  return String(found).toLowerCase() === wanted.toLowerCase();
}

/**
 * Whether this is an Argo CD Application whose status describes other sources than its spec has. It reports no
 * generation, but its status names the sources that it was compared with, and Argo CD itself judges by those.
 */
function isOutdatedApplication(object: KubeObject): boolean {
  if (object.kind !== "Application" || !object.apiVersion.startsWith("argoproj.io/")) return false;
  const wanted = sourcesIn(valueAt(object, ["spec"]));
  const compared = valueAt(object, ["status", "sync", "comparedTo"]);
  return wanted !== undefined && compared !== undefined && !isDeepStrictEqual(wanted, sourcesIn(compared));
}

function sourcesIn(holder: unknown): unknown {
  return withoutEmpty(valueAt(holder, ["sources"])) ?? withoutEmpty(valueAt(holder, ["source"]));
}

/** The status has passed through Go's types, which drop some empty fields and add others. */
function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpty) : undefined;
  if (!isRecord(value)) return value || undefined;
  const kept = pickBy(mapValues(value, withoutEmpty), (field) => field !== undefined);
  return Object.keys(kept).length > 0 ? kept : undefined;
}
