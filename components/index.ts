export type { BootstrapPatch, ChainArgs } from "./arguments";
export { EksBootstrap, type EksBootstrapArgs } from "./eks-bootstrap";
export { EksCluster, type EksClusterArgs, type ManagedNodeGroup } from "./eks-cluster";
