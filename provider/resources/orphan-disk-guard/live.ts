import type { Intent, Run } from "../../core/legacy";
import type { ClusterVolumes } from "./cluster-volumes";
import type { Disk, Snapshot } from "./disk";
import type { ClusterFacts } from "./reclaim";
import type { Args, Outputs } from "./schema";
import type { Facts } from "./verdict";

export interface Live extends Facts {
  /** The disks that match, or unset if they were not listed. Only those in a run's first listing can be deleted. */
  readonly disks: readonly Disk[] | undefined;
  /** Every disk, if an exclusion resembles one that matches. It is no mistake if it names one of these. */
  readonly unselected?: readonly Disk[] | undefined;
  /** Set on AWS. `pinned` is the region of the last apply. */
  readonly region?: { readonly present: string; readonly pinned: string | undefined } | undefined;
  /** When they were listed, by this machine's clock. */
  readonly listedAt: number;
  /** Set if the guard writes reclaim records and its cluster exists. */
  readonly volumes?: ClusterVolumes | undefined;
  /** Snapshots that a later run would reuse, although their disks have since been found in use. */
  readonly outdated?: readonly Snapshot[];
}

export interface Memory {
  /** The cluster's incarnation when it was last seen. */
  readonly seen?: ClusterFacts["latest"];
  /** When the last sweep ended. A snapshot from before then is not a killed run's, so it is not reused. */
  readonly sweptAt?: number | undefined;
}

export interface SweepResult {
  readonly outputs: Outputs;
  /** A line for each disk that could not be deleted. */
  readonly failures: readonly string[];
  /** The number of disks that the sweep tried to delete or waited for. */
  readonly attempted: number;
  /** The ids of the candidates that were kept after all, because a later check found them in use or protected. */
  readonly keptOnRecheck: readonly string[];
}

/** What a run has done. It sweeps once, so that no disk that appears meanwhile becomes a candidate. */
export interface Done {
  readonly swept?: SweepResult;
  /** The cluster's incarnation as the sweep saw it. It may come from the tags of disks that are now deleted. */
  readonly seen?: ClusterFacts["latest"];
  /** The ids of the snapshots that it has marked as outdated. */
  readonly marked: readonly string[];
}

export type GuardRun = Run<Args, Outputs, Memory, Done>;
export type GuardIntent = Intent<Args, Outputs, Memory, Done>;
