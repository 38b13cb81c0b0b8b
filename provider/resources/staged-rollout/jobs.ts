import { isRecord, type Values, valueAt } from "../../core/values";

export type Stage = "before" | "after";

/** One Job of a rollout. */
export interface JobStep {
  /** Stays the same when other Jobs are added or removed, provided that this one has a name. */
  readonly id: string;
  readonly name: string;
  /** The argument that it comes from. */
  readonly path: string;
  readonly manifest: Values;
}

/** A Job's name is also a label's value, which has 63 characters at most. */
const LONGEST_BASE = 54;

export function stepsOf(args: Readonly<Record<Stage, readonly Values[]>>, stage: Stage): JobStep[] {
  return args[stage].map((manifest, at) => {
    const given = valueAt(manifest, ["metadata", "name"]) ?? valueAt(manifest, ["metadata", "generateName"]);
    const name = String(given ?? `${stage}-${at + 1}`).replace(/-+$/, "");
    return { id: `${stage}/${name}`, name, path: `${stage}[${at}]`, manifest };
  });
}

/** Each attempt is a Job of its own, so a failed one stays to be looked at. */
export function jobName({ name }: JobStep, attempt: string): string {
  return `${name.slice(0, LONGEST_BASE).replace(/[.-]+$/, "")}-${attempt}`;
}

export function timeToLive({ manifest }: JobStep): unknown {
  return valueAt(manifest, ["spec", "ttlSecondsAfterFinished"]) ?? undefined;
}

/** Without its time to live, which is set once the outcome is recorded: a Job must not vanish unseen after a kill. */
export function manifestOf({ manifest }: JobStep, name: string): Values {
  const { generateName: _, ...metadata } = isRecord(manifest.metadata) ? manifest.metadata : {};
  const { ttlSecondsAfterFinished: _ttl, ...spec } = manifest.spec as Values;
  return { ...manifest, apiVersion: "batch/v1", kind: "Job", metadata: { ...metadata, name }, spec };
}
