import type { Intent, Run } from "../../core/run";
import type { Disk, Snapshot } from "./disk";
import type { ClusterFacts } from "./reclaim";
import type { ClusterVolumes } from "./reclaim-tags";
import type { Args, Outputs } from "./schema";
import type { Facts } from "./verdict";

export interface Live extends Facts {
  /** The matches. Only those of the first listing can become candidates. Unset if the guard did not list them. */
  readonly disks: readonly Disk[] | undefined;
  /** When they were listed, by this machine's clock. */
  readonly listedAt: number;
  /** Set if the guard writes reclaim records, and its cluster is alive. */
  readonly volumes?: ClusterVolumes | undefined;
  /** Snapshots that a later run would reuse, of disks that have turned out to be in use. */
  readonly outdated?: readonly Snapshot[];
}

export interface Memory {
  /** The cluster's incarnation when it was last seen. */
  readonly seen?: ClusterFacts["latest"];
  /** When the last sweep ended. No snapshot from before then is a killed run's. */
  readonly sweptAt?: number | undefined;
}

export interface SweepResult {
  readonly outputs: Outputs;
  /** A line for each disk that could not be deleted. */
  readonly failures: readonly string[];
  /** The number of disks that it deleted or waited for, or tried to. */
  readonly attempted: number;
  /** The ids of the candidates that turned out to be wanted. */
  readonly spared: readonly string[];
}

/** What a run has done. It sweeps once, so that no disk that appears meanwhile becomes a candidate. */
export interface Done {
  readonly swept?: SweepResult;
  /** The cluster's incarnation as the sweep saw it, partly in the tags of disks that are now gone. */
  readonly seen?: ClusterFacts["latest"];
  /** The ids of the snapshots that it has marked as outdated. */
  readonly marked: readonly string[];
}

export type GuardRun = Run<Args, Outputs, Memory, Done>;
export type GuardIntent = Intent<Args, Outputs, Memory, Done>;
