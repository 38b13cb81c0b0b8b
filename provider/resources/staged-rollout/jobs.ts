import { randomBytes } from "node:crypto";
import { digest, isRecord, type Values, valueAt } from "../../core/values";

type Stage = "before" | "after";
type Manifests = Readonly<Record<Stage, readonly Values[]>>;

/** One Job of a rollout. */
export interface RolloutJob {
  /**
   * Its id in the progress record. It comes from the stage and the name, so editing a manifest does not run the Job
   * again.
   */
  readonly id: string;
  readonly name: string;
  /** The argument that it comes from. */
  readonly path: string;
  readonly manifest: Values;
}

/** A Job's name is also a label's value, which has 63 characters at most. The attempt's suffix takes 9 of them. */
const MAX_BASE_LENGTH = 54;

export function jobsOf(args: Manifests, stage: Stage): RolloutJob[] {
  // Only unnamed Jobs are numbered, so that adding a named Job changes none of their ids.
  let unnamed = 0;
  return args[stage].map((manifest, at) => {
    const given = valueAt(manifest, ["metadata", "name"]) || valueAt(manifest, ["metadata", "generateName"]);
    const name = String(given || `${stage}-${++unnamed}`).replace(/-+$/, "");
    return { id: digest(`${stage}/${name}`), name, path: `${stage}[${at}]`, manifest };
  });
}

export function remainingJobs(args: Manifests, stage: Stage, { succeeded }: { succeeded: string[] }): RolloutJob[] {
  return jobsOf(args, stage).filter(({ id }) => !succeeded.includes(id));
}

/** Each attempt is a Job with its own name, so a failed one stays for inspection. */
export function attemptName({ name }: RolloutJob): string {
  return `${name.slice(0, MAX_BASE_LENGTH).replace(/[.-]+$/, "")}-${randomBytes(4).toString("hex")}`;
}

export function manifestOf({ manifest }: RolloutJob, name: string): Values {
  const { generateName: _, ...metadata } = isRecord(manifest.metadata) ? manifest.metadata : {};
  return { ...manifest, apiVersion: "batch/v1", kind: "Job", metadata: { ...metadata, name } };
}
