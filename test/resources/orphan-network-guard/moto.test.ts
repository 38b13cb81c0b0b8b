import assert from "node:assert/strict";
import { createServer, request as httpRequest } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { EC2, type ResourceType } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancing } from "@aws-sdk/client-elastic-load-balancing";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { orphanNetworkGuard } from "../../../provider/resources/orphan-network-guard";
import { startSandbox } from "../../sandbox";
import { endpointVariables } from "../../sandbox/environment";
import { startMoto } from "../../sandbox/moto";
import { listen } from "../../sandbox/net";
import { Driver } from "../../support/driver";
import { idsOf } from "./support/setup";

const OWNED = { "kubernetes.io/cluster/main": "owned" };
const KARPENTER = { ...OWNED, "eks:eks-cluster-name": "main" };
const INGRESS = { "elbv2.k8s.aws/cluster": "main", "ingress.k8s.aws/stack": "default/shop" };

const list = (tags: object) => Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
const tagged = (ResourceType: ResourceType, tags: object) => ({
  TagSpecifications: [{ ResourceType, Tags: list(tags) }],
});

test("moto agrees on the calls, the filters and the selection", async (t) => {
  const sandbox = await startSandbox({ kubernetes: false });
  t.after(() => sandbox.stop());
  const moto = await startMoto(sandbox.env);
  t.after(moto.stop);
  // moto lacks one of the guard's calls, so the stand-in answers that one.
  const relay = createServer(async (request, response) => {
    const body = await text(request);
    const url = body.includes("Action=DescribeSecurityGroupVpcAssociations") ? sandbox.aws.url : moto.url;
    const forwarded = httpRequest(url, { method: request.method, headers: request.headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    forwarded.end(body);
  });
  const { port, stop } = await listen(relay);
  t.after(stop);
  sandbox.applyEnv(
    endpointVariables(`http://127.0.0.1:${port}`, [
      "sts",
      "ec2",
      "elastic_load_balancing",
      "elastic_load_balancing_v2",
    ]),
  );
  const [ec2, classic, v2] = [new EC2({}), new ElasticLoadBalancing({}), new ElasticLoadBalancingV2({})];

  const VpcId = (await ec2.createVpc({ CidrBlock: "10.0.0.0/16" })).Vpc!.VpcId!;
  const subnet = async (CidrBlock: string, AvailabilityZone: string) =>
    (await ec2.createSubnet({ VpcId, CidrBlock, AvailabilityZone })).Subnet!.SubnetId!;
  const Subnets = [await subnet("10.0.0.0/24", "us-west-2a"), await subnet("10.0.1.0/24", "us-west-2b")];
  const group = async (GroupName: string, Description: string, tags: object) =>
    (await ec2.createSecurityGroup({ VpcId, GroupName, Description, ...tagged("security-group", tags) })).GroupId!;
  const nodes = await group("main-node", "Nodes", OWNED);
  const front = await group("k8s-elb-a1", "Security group for Kubernetes ELB a1 (default/web)", OWNED);
  const IpPermissions = [{ IpProtocol: "-1", UserIdGroupPairs: [{ GroupId: front }] }];
  const ingress = await ec2.authorizeSecurityGroupIngress({ GroupId: nodes, IpPermissions });
  const egress = await ec2.authorizeSecurityGroupEgress({ GroupId: nodes, IpPermissions });

  const Listeners = [{ Protocol: "TCP", LoadBalancerPort: 80, InstancePort: 80 }];
  const Tags = list({ ...OWNED, "kubernetes.io/service-name": "default/web" });
  await classic.createLoadBalancer({ LoadBalancerName: "a1", Listeners, Subnets, SecurityGroups: [front], Tags });
  await classic.createLoadBalancer({
    LoadBalancerName: "own",
    Listeners,
    Subnets,
    SecurityGroups: [nodes],
    Tags: list(OWNED),
  });
  const balancer = async (Name: string) =>
    (await v2.createLoadBalancer({ Name, Subnets, SecurityGroups: [nodes], Tags: list(INGRESS) })).LoadBalancers![0]!
      .LoadBalancerArn!;
  const [shop, guarded] = [await balancer("shop"), await balancer("guarded")];
  await v2.modifyLoadBalancerAttributes({
    LoadBalancerArn: guarded,
    Attributes: list({ "deletion_protection.enabled": "true" }),
  });
  const { TargetGroups } = await v2.createTargetGroup({
    Name: "shop",
    VpcId,
    Protocol: "HTTP",
    Port: 80,
    Tags: list(INGRESS),
  });
  const { TargetGroupArn } = TargetGroups![0]!;
  await v2.createListener({
    LoadBalancerArn: shop,
    Protocol: "HTTP",
    Port: 80,
    DefaultActions: [{ Type: "forward", TargetGroupArn }],
  });

  const { Instances } = await ec2.runInstances({
    ...{ ImageId: "ami-12345678", MinCount: 1, MaxCount: 1, SubnetId: Subnets[0], SecurityGroupIds: [nodes] },
    ...tagged("instance", { ...KARPENTER, "karpenter.sh/nodepool": "default" }),
  });
  const { NetworkInterface } = await ec2.createNetworkInterface({
    ...{ SubnetId: Subnets[0], Description: "aws-K8S-i-0123456789abcdef0", Groups: [nodes] },
    ...tagged("network-interface", { "node.k8s.amazonaws.com/instance_id": "i-0123456789abcdef0" }),
  });
  const { LaunchTemplate } = await ec2.createLaunchTemplate({
    ...{ LaunchTemplateName: "karpenter", LaunchTemplateData: { SecurityGroupIds: [nodes] } },
    ...tagged("launch-template", { ...KARPENTER, "karpenter.k8s.aws/ec2nodeclass": "default" }),
  });

  const inputs = { clusterName: "main", vpcId: VpcId, action: "delete", sweepOn: ["up"], stallTimeout: "20s" };
  const { deleted, kept } = await new Driver(orphanNetworkGuard).up(inputs);
  const rules = [ingress, egress].map(({ SecurityGroupRules }) => SecurityGroupRules![0]!.SecurityGroupRuleId);
  const ofKarpenter = [Instances![0]!.InstanceId, LaunchTemplate!.LaunchTemplateId];
  assert.deepEqual(
    idsOf(deleted),
    ["a1", shop, TargetGroupArn, front, NetworkInterface!.NetworkInterfaceId, ...rules, ...ofKarpenter].sort(),
  );
  assert.deepEqual(idsOf(kept), [guarded]);
  const { SecurityGroups = [] } = await ec2.describeSecurityGroups({ Filters: [{ Name: "vpc-id", Values: [VpcId] }] });
  assert.deepEqual(SecurityGroups.map(({ GroupName }) => GroupName).sort(), ["default", "main-node"]);
});
