import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { OrphanNetworkGuard } from "../provider";
import { COMMON, pick } from "./arguments";
import type { Site } from "./cluster-parts";

/**
 * The cluster depends on this guard, and it on the network, so that destroy reaches it between the two. No argument
 * names a gateway, so those come from the component's `dependsOn`.
 */
export function networkGuard(
  site: Site,
  clusterName: pulumi.Input<string>,
  dependsOn: pulumi.ResourceOptions["dependsOn"],
): OrphanNetworkGuard[] {
  const { name, args, parent } = site;
  if (!args.orphanNetwork) return [];
  const {
    action = "delete",
    vpcId = vpcOfSubnets(site),
    ...wanted
  } = args.orphanNetwork === true ? {} : args.orphanNetwork;
  const groups = Object.values(args.nodeGroups ?? {});
  const network = [
    args.subnetIds,
    args.clusterArgs?.vpcConfig,
    ...groups.map(({ subnetIds, remoteAccess }) => [subnetIds, remoteAccess]),
  ];
  // An output carries the resources that it came from, so this id makes the guard depend on the subnets and groups.
  const afterNetwork = pulumi.all([pulumi.output(vpcId), pulumi.output(network)]).apply(([id]) => id);
  const all = { ...pick(args, COMMON), ...wanted, action, clusterName, vpcId: afterNetwork };
  return [new OrphanNetworkGuard(`${name}-network`, all, { parent, dependsOn })];
}

function vpcOfSubnets({ args, parent, provider }: Site): pulumi.Output<string> {
  const id = pulumi
    .all([pulumi.output(args.clusterArgs?.vpcConfig), pulumi.output(args.subnetIds)])
    .apply(([vpcConfig, subnetIds]) => {
      const [first] = vpcConfig?.subnetIds ?? subnetIds;
      // Without an id, the lookup would take any subnet.
      if (!first) throw new pulumi.RunError("orphanNetwork needs a subnet in subnetIds, or a vpcId");
      return first;
    });
  return aws.ec2.getSubnetOutput({ id, region: args.region }, { parent, provider }).vpcId;
}
