import type { Resource } from "../core/resource";
import { awsAuthMapping } from "./aws-auth-mapping";
import { eksClusterReady } from "./eks-cluster-ready";
import { orphanDiskGuard } from "./orphan-disk-guard";

/** Every host serves this list. */
export const resources: readonly Resource[] = [eksClusterReady, awsAuthMapping, orphanDiskGuard];
