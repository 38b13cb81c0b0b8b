import type { Aws } from "../../aws/connection";
import type { Cluster } from "../../aws/eks";
import { eksClient } from "../../cluster/endpoint";
import { UserError } from "../../core/errors";
import type { Ebs } from "./clouds/ebs";
import { formatRecord, RECORD_TAG, type ReclaimRecord, recordOf } from "./reclaim";

interface PersistentVolume {
  readonly spec?: {
    readonly persistentVolumeReclaimPolicy?: string;
    readonly csi?: { readonly volumeHandle?: string };
    readonly awsElasticBlockStore?: { readonly volumeID?: string };
  };
}

/** Writes each volume's reclaim policy on it while the cluster can still say, for the guard that sweeps afterwards. */
export async function markVolumes(aws: Aws, ebs: Ebs, cluster: Cluster): Promise<void> {
  const { wait, runtime } = aws.run;
  const client = eksClient(aws, cluster);
  const volumes = await wait.retry("reading PersistentVolumes", () =>
    client.list<PersistentVolume>("/api/v1/persistentvolumes"),
  );
  const policies = new Map<string, ReclaimRecord["policy"]>();
  for (const { spec } of volumes) {
    const id = /(?:^|\/)(vol-\w+)$/.exec(spec?.csi?.volumeHandle ?? spec?.awsElasticBlockStore?.volumeID ?? "")?.[1];
    const deletable = spec?.persistentVolumeReclaimPolicy === "Delete";
    if (id) policies.set(id, deletable && policies.get(id) !== "Retain" ? "Delete" : "Retain");
  }
  // An earlier "Delete" must not speak for a volume whose PersistentVolume has since been set to Retain and removed.
  for (const disk of await ebs.list({ clusterName: cluster.name })) {
    const record = recordOf(disk, cluster.name);
    if (!policies.has(disk.id) && record !== "unreadable" && record?.policy === "Delete")
      policies.set(disk.id, "Unknown");
  }

  // What protects a volume is written first, in case the run is killed.
  for (const policy of ["Retain", "Unknown", "Delete"] as const) {
    const ids = [...policies].filter(([, its]) => its === policy).map(([id]) => id);
    const record = formatRecord({ policy, incarnation: cluster.incarnation, at: runtime.clock.now() });
    const full = await ebs.tag(ids, RECORD_TAG + cluster.name, record);
    if (full.length === 0) continue;
    const problem = `there is no room for the tag that records the reclaim policy (${policy}) on ${full.join(", ")}`;
    // Without its record, a volume that must stay would go with "includeUnmarked".
    if (policy === "Retain") throw new UserError(`${problem}. Remove one tag from each.`);
    aws.run.warn(`Counted as unmarked: ${problem}.`);
  }
  if (policies.size > 0) aws.run.note(`Recorded the reclaim policy of ${policies.size} volumes of ${cluster.name}.`);
}
