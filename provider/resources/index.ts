import type { Resource } from "../core/resource";
import { awsAuthMapping } from "./aws-auth-mapping";
import { cloudFormationStackReady } from "./cloudformation-stack-ready";
import { clusterDrain } from "./cluster-drain";
import { eksClusterReady } from "./eks-cluster-ready";
import { eksClusterUpgrade } from "./eks-cluster-upgrade";
import { kubernetesPatch } from "./kubernetes-patch";
import { orphanDiskGuard } from "./orphan-disk-guard";
import { orphanNetworkGuard } from "./orphan-network-guard";
import { rolloutReady } from "./rollout-ready";
import { stagedRollout } from "./staged-rollout";

/** Every host serves this list. */
export const resources: readonly Resource[] = [
  eksClusterReady,
  awsAuthMapping,
  orphanDiskGuard,
  cloudFormationStackReady,
  eksClusterUpgrade,
  kubernetesPatch,
  rolloutReady,
  stagedRollout,
  orphanNetworkGuard,
  clusterDrain,
];
