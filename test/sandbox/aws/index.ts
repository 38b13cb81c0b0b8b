import { createServer } from "node:http";
import { type ClockOptions, SkewedClock } from "../clock";
import { listen } from "../net";
import { cloudFormationService } from "./cloudformation";
import { Stacks } from "./cloudformation-state";
import { Clusters } from "./clusters";
import { ec2Service } from "./ec2";
import { Ec2 } from "./ec2-state";
import { eksService } from "./eks";
import { elbService } from "./elb";
import { Front } from "./front";
import { ACCOUNT, Iam, OTHER_ACCOUNT } from "./iam";
import { iamService } from "./iam-service";
import { kmsService } from "./kms";
import { Network } from "./network-state";
import { Sso, ssoServices } from "./sso";
import { stsService } from "./sts";

export type { StackOptions, StackState } from "./cloudformation-state";
export type { ClusterOptions, ClusterState } from "./clusters";
export type { Deletion, Ec2, Ec2Snapshot, Ec2Volume, VolumeOptions } from "./ec2-state";
export { type Call, type Fault, type FaultHook, failNext, randomFaults, rateLimit } from "./faults";
export { ACCOUNT, type Credentials, OTHER_ACCOUNT, type Role, type User } from "./iam";
export { ClusterNetwork, STACK_PREFIXES } from "./network-makers";
export type { Network } from "./network-state";
export type * from "./network-types";
export { AwsError } from "./service";

export interface AwsOptions extends ClockOptions {
  /** The default region, which also decides the partition. */
  region?: string;
}

export function partitionOf(region: string): string {
  if (region.startsWith("cn-")) return "aws-cn";
  return region.startsWith("us-gov-") ? "aws-us-gov" : "aws";
}

/** Starts every AWS stand-in behind one URL. It needs no other process. */
export async function startAws({ region = "us-west-2", ...time }: AwsOptions = {}) {
  const clock = new SkewedClock(time);
  const { now } = clock;
  const partition = partitionOf(region);
  const iam = new Iam(partition, now);
  const admin = iam.addUser("admin");
  const stranger = iam.addUser("stranger", { account: OTHER_ACCOUNT });
  const eks = new Clusters({ partition, region, account: ACCOUNT, creator: admin.arn }, now);
  const ec2 = new Ec2({ region, account: ACCOUNT }, now);
  const network = new Network({ partition, region, account: ACCOUNT }, now, (id) => ec2.releaseVolumesOf(id));
  const cloudFormation = new Stacks({ partition, region, account: ACCOUNT }, now);
  const sso = new Sso(iam);

  const front = new Front(
    iam,
    [
      stsService(iam),
      iamService(iam),
      eksService(eks, iam),
      ec2Service(ec2, network),
      elbService(network, ec2),
      cloudFormationService(cloudFormation),
      kmsService(eks),
      ...ssoServices(sso),
    ],
    clock,
  );
  const { port, stop } = await listen(createServer({ keepAliveTimeout: 60_000 }, front.handle));
  const serviceNames = front.services.flatMap(({ name, endpointNames }) => endpointNames ?? name);
  return Object.assign(front, {
    url: `http://127.0.0.1:${port}`,
    region,
    serviceNames,
    eks,
    ec2,
    network,
    cloudFormation,
    sso,
    admin,
    stranger,
    stop,
  });
}

export type Aws = Awaited<ReturnType<typeof startAws>>;
