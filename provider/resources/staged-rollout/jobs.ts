import { digest, isRecord, type Values, valueAt } from "../../core/values";
import type { Progress } from "./progress";

export type Stage = "before" | "after";

/** One Job of a rollout. */
export interface JobStep {
  /** What the record knows it by. It comes from the stage and the name, so editing a manifest repeats nothing. */
  readonly id: string;
  readonly name: string;
  /** The argument that it comes from. */
  readonly path: string;
  readonly manifest: Values;
}

/** A Job's name is also a label's value, which has 63 characters at most. */
const LONGEST_BASE = 54;

export function stepsOf(args: Readonly<Record<Stage, readonly Values[]>>, stage: Stage): JobStep[] {
  // Only the unnamed are counted, so that adding a named Job shifts none of them.
  let unnamed = 0;
  return args[stage].map((manifest, at) => {
    const given = valueAt(manifest, ["metadata", "name"]) || valueAt(manifest, ["metadata", "generateName"]);
    const name = String(given || `${stage}-${++unnamed}`).replace(/-+$/, "");
    return { id: digest(`${stage}/${name}`), name, path: `${stage}[${at}]`, manifest };
  });
}

export function remainingJobs(
  args: Readonly<Record<Stage, readonly Values[]>>,
  stage: Stage,
  progress: Progress,
): JobStep[] {
  return stepsOf(args, stage).filter(({ id }) => !progress.succeeded.includes(id));
}

/** Each attempt is a Job of its own, so a failed one stays to be looked at. */
export function jobName({ name }: JobStep, attempt: string): string {
  return `${name.slice(0, LONGEST_BASE).replace(/[.-]+$/, "")}-${attempt}`;
}

export function timeToLive({ manifest }: JobStep): number | undefined {
  const seconds = valueAt(manifest, ["spec", "ttlSecondsAfterFinished"]);
  return typeof seconds === "number" ? seconds : undefined;
}

export function manifestOf({ manifest }: JobStep, name: string): Values {
  const { generateName: _, ...metadata } = isRecord(manifest.metadata) ? manifest.metadata : {};
  return { ...manifest, apiVersion: "batch/v1", kind: "Job", metadata: { ...metadata, name } };
}

/** The time to live is set once the outcome is recorded: a Job must not vanish unseen after a kill. */
export function withoutTimeToLive(manifest: Values): Values {
  const { ttlSecondsAfterFinished: _, ...spec } = manifest.spec as Values;
  return { ...manifest, spec };
}
