import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { remaining } from "../resources/orphan-disk-guard/support/ebs";
import { clusterIn } from "../resources/orphan-network-guard/support/setup";
import { ACCOUNT, type Plugins, type Sandbox, startSandbox } from "../sandbox";
import type { App } from "../sandbox/kubernetes/apps";
import { reuseAwsTokens } from "../support/reused-tokens";
import { assertOrder } from "./support/order";
import { inSequence, Stack } from "./support/stack";
import { addVolumes } from "./support/volumes";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const [TEAM, ON_CALL] = ["team", "on-call"].map((name) => `arn:aws:iam::${ACCOUNT}:role/${name}`) as [string, string];
const FIXED = { nodeGroupName: "fixed", releaseVersion: "1.32.0-20250101" };

/** The buckets only stand for the network in the order of things. */
const PROGRAM = `
  const k8s = require("@pulumi/kubernetes");
  const { AwsAuthMapping, EksClusterReady, KubernetesPatch } = require("eks-converge");
  const { subnetId, admin, rolePath, serviceIpv4Cidr, hasCharts, ...args } = settings;
  const [subnet, group, gateway] = ["subnet", "group", "gateway"].map((name) => new aws.s3.Bucket(name));
  const target = { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "cni" };
  const configMap = (name, data, provider) => new k8s.core.v1.ConfigMap(name, { data }, { provider });
  const main = new EksCluster("main", {
    subnetIds: [subnet.id.apply(() => subnetId)],
    clusterArgs: {
      accessConfig: { authenticationMode: "API_AND_CONFIG_MAP", bootstrapClusterCreatorAdminPermissions: false },
      vpcConfig: { securityGroupIds: [group.id] },
      kubernetesNetworkConfig: { serviceIpv4Cidr },
    },
    userMappings: [{ userArn: admin, username: "deployer", groups: ["system:masters"] }],
    roleMappings: [{ roleArn: "${TEAM}", username: "team", groups: ["viewers"] }],
    addons: { "vpc-cni": {} },
    beforeNodes: ({ provider, clusterName }) => [configMap("eni-config", { clusterName }, provider)],
    patches: { cni: { target, patch: { data: { mode: "new" } } } },
    orphanDisks: { minAge: "0s" },
    orphanNetwork: true,
    stableFor: "0s",
    stallTimeout: "1m",
    ...args,
  }, { dependsOn: [gateway] });

  const { clusterName, clusterIdentifier, kubeconfig } = main;
  configMap("app", { clusterName, clusterIdentifier }, main.provider);
  configMap("own", {}, new k8s.Provider("own", { kubeconfig }));
  if (hasCharts) {
    const objs = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "from-yaml" } }];
    new k8s.yaml.v2.ConfigGroup("manifests", { objs }, { provider: main.provider });
    new k8s.helm.v4.Chart("from-chart", { chart: "any" }, { provider: main.provider });
  }
  const onCall = { roleArn: "${ON_CALL}", username: "on-call", groups: ["viewers"] };
  new AwsAuthMapping("on-call", { clusterName, roleMappings: [onCall], backend: "accessEntries" });
  new KubernetesPatch("label", { clusterName, target, patch: { metadata: { labels: { team: "x" } } } });
  const role = new aws.iam.Role("reader", { name: "reader", path: rolePath, assumeRolePolicy: "{}" });
  new aws.eks.PodIdentityAssociation("app", { clusterName, namespace: "default", serviceAccount: "app", roleArn: "any" });
  new EksClusterReady("as-role", {
    clusterName, version: main.version, checkEndpoint: false, assumeRoles: [{ roleArn: role.arn }],
  });
  exports.version = main.version;
  exports.web = main.nodeGroups.web.nodeGroupName;
`;

describe("EksCluster's whole life under the real engine, for a creator who is not admin", () => {
  const it = inSequence(test);
  let sandbox: Sandbox;
  let plugins: Plugins;
  let stack: Stack;
  let app: App;
  let network: ReturnType<typeof clusterIn>;
  const read = (name: string) => sandbox.kubernetes.admin.request("GET", `${CONFIG_MAPS}/${name}`);
  const editGroups = (groups: object) => stack.edit({ nodeGroups: { ...stack.settings.nodeGroups, ...groups } });
  const groupNames = () => stack.cluster().nodegroups.map(({ nodegroupName }) => nodegroupName);

  before(async () => {
    sandbox = await startSandbox({ controllers: true });
    reuseAwsTokens(sandbox);
    plugins = await sandbox.startPlugins();
    for (const role of [TEAM, ON_CALL]) sandbox.aws.iam.credentialsFor(role);
    sandbox.aws.eks.updates.take(0);
    await sandbox.kubernetes.admin.request("POST", CONFIG_MAPS, { metadata: { name: "cni" }, data: { mode: "old" } });
    network = clusterIn(sandbox.aws.network, "main-dev");
    const settings = { subnetId: network.subnets[0]!.id, admin: sandbox.aws.admin.arn };
    stack = new Stack(sandbox, plugins, PROGRAM, { ...settings, version: "1.32", nodeGroups: { web: {} } });
  });
  after(() => sandbox.stop());

  it("goes from nothing to objects in the cluster as planned, through a flapping endpoint", async () => {
    let connections = 0;
    const policy = () => (++connections <= 20 && connections % 3 ? "reset" : "pass");
    plugins.clusterOptions = () => ({ policy });
    const { preview, up } = await stack.upAsPlanned();
    const cluster = stack.cluster();

    assert.deepEqual(preview.steps, up.steps);
    assert.doesNotMatch(preview.output + up.output, /warning|was not found/);
    assert.equal(cluster.balancer.connections.filter(({ verdict }) => verdict === "reset").length, 14);
    assert.equal((await read("app")).body.data.clusterName, "main-dev");
    assert.deepEqual((await read("cni")).body.data, { mode: "new" });
    assert.deepEqual(await cluster.whoAmI(TEAM), { username: "team", groups: ["viewers"] });
    assert.deepEqual(await stack.project.outputs(), { version: "1.32", web: groupNames()[0] });
    const chain = [
      ...["OrphanDiskGuard main-sweep", "Cluster main", "AwsAuthMapping main", "EksClusterUpgrade main"],
      ...["EksClusterReady main", "Addon main-vpc-cni", "ConfigMap eni-config", "NodeGroup main-web"],
      ...["NodeGroupHandover main", "KubernetesPatch main-cni"],
    ];
    for (const user of ["ConfigMap app", "ConfigMap own", "AwsAuthMapping on-call"]) {
      assertOrder(up.output, [...chain, user]);
    }
    app = await (await plugins.nodes()).addApp("shop", { replicas: 3, budget: { maxUnavailable: 1 } });
  });

  it("gains a node group with one create and the handover's update", async () => {
    const { preview, up } = await editGroups({ fixed: FIXED }).upAsPlanned();
    const expected = ["create NodeGroup main-fixed", "update NodeGroupHandover main"];
    assert.deepEqual([preview.steps, up.steps], [expected, expected]);
    assert.doesNotMatch(preview.output + up.output, /warning/);
  });

  it("deletes nothing else when a named group, an add-on or an assumed role is deleted to be replaced", async () => {
    editGroups({ fixed: { ...FIXED, instanceTypes: ["m8i.large"] } }).edit({
      allowReplacement: true,
      rolePath: "/ci/",
    });
    const { steps } = await stack.run("up", "--replace", "**::main-vpc-cni");
    assert.deepEqual(
      steps.filter((step) => !step.startsWith("update")),
      ["replace Addon main-vpc-cni", "replace NodeGroup main-fixed", "replace Role reader"],
    );
    assert.deepEqual(
      plugins.log.filter((line) => line.endsWith("main-fixed")),
      ["delete NodeGroup main-fixed", "create NodeGroup main-fixed"],
    );
    stack.edit({ allowReplacement: undefined });
  });

  it("finishes a change whose group has failed with --replace, once the cause is fixed", async () => {
    plugins.eksRules.subnetsWithoutRoute.add("unrouted");
    await editGroups({ web: { subnetIds: ["unrouted"] } }).fails("up");
    const before = groupNames();
    plugins.eksRules.subnetsWithoutRoute.delete("unrouted");
    const { urn } = stack.project.resources().find(({ urn }) => urn.endsWith("NodeGroup::main-web"));
    await stack.run("up", "--replace", urn);
    const { web } = await stack.project.outputs();
    assert.ok(!before.includes(web));
    assert.deepEqual(groupNames().sort(), ["fixed", web]);
    assert.deepEqual([app.fewestReady, (await plugins.nodes()).killed], [2, []]);
  });

  it("keeps the old group while its successor has failed, on every run, and says why", async () => {
    plugins.eksRules.subnetsWithoutRoute.add("isolated");
    const old = groupNames();
    await editGroups({ web: { subnetIds: ["isolated"] } }).fails("up");
    const { output } = await stack.fails("up");
    assert.match(output, /main-web-\w+ .*Instances failed to join.*route.*--replace/s);
    assert.deepEqual(groupNames().slice(0, 2), old);
  });

  it("then replaces every group, the named one by another name and so create-first, under an app that stays up", async () => {
    editGroups({ web: { instanceTypes: ["m8i.large"] }, fixed: { ...FIXED, nodeGroupName: "fixed-2" } });
    const { output } = await stack.edit({ hasCharts: true }).run("up");
    assert.doesNotMatch(output, /warning/);
    assert.ok(output.search(/Handover main updated/) < output.search(/NodeGroup main-\w+ deleting/), output);
    assert.deepEqual(groupNames().sort(), ["fixed-2", (await stack.project.outputs()).web]);
    assert.deepEqual([app.fewestReady, (await plugins.nodes()).killed], [2, []]);
  });

  it("upgrades as planned, rolls a pinned group once, and previews no change to what uses the cluster", async () => {
    // With an unknown kubeconfig the engine cannot have the plugin build these, so it fails or previews their deletion.
    for (const name of ["from-yaml", "from-chart"]) assert.equal((await read(name)).status, 200);
    const fixed = { nodeGroupName: "fixed-2", releaseVersion: "1.33.0-20250202" };
    const { preview, up } = await editGroups({ fixed }).edit({ version: "1.33" }).upAsPlanned();
    const expected = ["update EksClusterReady as-role", "update EksClusterReady main", "update EksClusterUpgrade main"];
    assert.deepEqual([preview.steps, up.steps], [expected, expected]);
    assert.match(preview.output, /control plane.*1\.33/);
    assert.doesNotMatch(preview.output, /not known during preview/);
    assert.match(preview.output, /warning: .*left behind: coredns, kube-proxy.*EksCluster's addons/);
    const { web, version } = await stack.project.outputs();
    assert.deepEqual(
      stack.updates.filter((update) => !update.startsWith("add-on")),
      ["control plane 1.33", "node group fixed-2 1.33", `node group ${web} 1.33`],
    );
    const pinned = stack.cluster().nodegroups.find(({ nodegroupName }) => nodegroupName === "fixed-2");
    assert.deepEqual([version, pinned?.releaseVersion], ["1.33", fixed.releaseVersion]);
  });

  it("neither undoes a rollback nor waits for the target, and makes a new node group at the live version", async () => {
    const { upgrades } = sandbox.aws.eks;
    const cluster = stack.cluster();
    for (const nodegroupName of groupNames()) upgrades.nodeGroup(cluster, { nodegroupName, version: "1.32" }).finish();
    upgrades.controlPlane(cluster, { version: "1.32" }).finish();
    const { output } = await editGroups({ jobs: {} }).run("up");
    assert.match(output, /warning: No step is taken towards 1.33, because the control plane was rolled back/);
    assert.deepEqual(new Set([cluster, ...cluster.nodegroups].map(({ version }) => version)), new Set(["1.32"]));
    assert.deepEqual([stack.updates, plugins.log], [[], ["create NodeGroup main-jobs"]]);
    assert.equal((await stack.project.outputs()).version, "1.32");
    assert.deepEqual((await stack.run("preview")).steps, []);
  });

  it("destroys in the safe order, and sweeps the network and then the volumes whose policy was Delete", async () => {
    const { ec2 } = sandbox.aws;
    await addVolumes(sandbox, "main-dev");
    const { balancer, group } = network.classicBalancer();
    network.deleteControlPlane();
    const { output } = await stack.run("destroy");
    // The mapping cannot tell that the cluster goes next, so it keeps the caller's access and must say so.
    assert.doesNotMatch(output, /warning: (?!user \S+ keeps its access entry)/);

    const last = ["AwsAuthMapping main", "Cluster main", "OrphanNetworkGuard main-network"];
    const nodes = ["NodeGroup main-web", "ConfigMap eni-config", "Addon main-vpc-cni"];
    for (const user of ["ConfigMap app", "ConfigMap own", "AwsAuthMapping on-call"]) {
      assertOrder(output, [user, "KubernetesPatch main-cni", ...nodes, ...last, "OrphanDiskGuard main-sweep"]);
    }
    for (const name of ["subnet", "group", "gateway"]) assertOrder(output, [...last, `Bucket ${name}`]);
    assertOrder(output, ["ConfigMap app", "OrphanDiskGuard main-record", ...last]);
    assertOrder(output, ["NodeGroup main-web", "RolePolicyAttachment main-nodes-AmazonEKS_CNI_Policy"]);
    assertOrder(output, ["Cluster main", "RolePolicyAttachment main-cluster-AmazonEKSClusterPolicy"]);
    assert.equal((await read("app")).status, 404);
    assert.deepEqual((await read("cni")).body.data, { mode: "old" });
    assert.deepEqual([sandbox.aws.eks.all, stack.project.resources(), remaining(ec2)], [[], [], ["Retain"]]);
    assert.deepEqual(
      [balancer, group, network.clusterGroup].filter((each) => sandbox.aws.network.exists(each)),
      [],
    );
  });
});
