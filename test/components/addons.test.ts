import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { type Cluster, type Plugins, type Project, type Sandbox, startSandbox } from "../sandbox";
import { awsPlugin } from "../sandbox/pulumi/plugins/aws";
import { assertOrder } from "./support/order";

const CORE = ["coredns", "eks-pod-identity-agent", "kube-proxy", "vpc-cni"];
const AUTO_MODE = { computeConfig: { enabled: true, nodePools: ["general-purpose"] } };

/**
 * `bare` has no self-managed add-ons, so only the right order works. `pinned` has them, so they conflict. `old` begins
 * without `addons`, and `auto` takes Auto Mode from an Output that is unknown in the first preview.
 */
const PROGRAM = `
  const pulumi = require("@pulumi/pulumi");
  const aws = require("@pulumi/aws");
  const { EksCluster } = require("eks-converge/components");
  const { subnet, version, bare, pin, pinned, old } = JSON.parse(Buffer.from(process.env.SETTINGS, "base64"));
  const bucket = new aws.s3.Bucket("source");
  const later = (value) => bucket.arn.apply(() => value);
  const base = { subnetIds: [subnet], version: "1.33", nodeGroups: { web: {} }, checkEndpoint: false };
  new EksCluster("bare", {
    ...base, version, ...bare, orphanDisks: true, orphanNetwork: true,
    clusterArgs: { bootstrapSelfManagedAddons: false, kubernetesNetworkConfig: { ipFamily: later("ipv6") } },
  });
  new EksCluster("pinned", { ...base, version, addons: { "vpc-cni": { addonVersion: later(pin) }, ...pinned } });
  new EksCluster("old", { ...base, ...old });
  new EksCluster("auto.x", { ...base, addons: true, clusterArgs: { computeConfig: later(${JSON.stringify(AUTO_MODE.computeConfig)}) } });
`;

describe("EksCluster's add-ons under the real engine, in a stack whose name has a dot", () => {
  let sandbox: Sandbox;
  let plugins: Plugins;
  let project: Project;
  const settings: Record<string, unknown> = {};
  const env = (changes = {}) => ({ SETTINGS: btoa(JSON.stringify(Object.assign(settings, changes))) });
  const cluster = (name: string) => sandbox.aws.eks.all.find((each) => each.name.startsWith(name)) as Cluster;
  const versions = (name: string) =>
    Object.fromEntries(cluster(name).addons.map(({ addonName, addonVersion }) => [addonName, addonVersion]));
  const defaults = (version: string, names = CORE) =>
    Object.fromEntries(names.map((name) => [name, sandbox.aws.eks.catalogue.defaultOf(name, version)]));
  const up = (changes = {}) => {
    plugins.log.length = sandbox.aws.eks.updates.started.length = 0;
    return project.up(env(changes));
  };

  before(async () => {
    sandbox = await startSandbox();
    plugins = await sandbox.startPlugins();
    const { eks, network } = sandbox.aws;
    eks.updates.take(0);
    project = sandbox.project({ stack: "prod.eu" }).write(PROGRAM);
    const subnet = network.addSubnet(network.addVpc()).id;
    env({ subnet, version: "1.33", bare: { addons: true }, pin: "v1.19.2-eksbuild.9", pinned: { coredns: {} } });
  });
  after(() => sandbox.stop());

  it("previews with unknown values", async () => {
    const { changes, output } = await project.preview(env());
    assert.deepEqual(Object.keys(changes), ["create"], output);
    assert.match(output, /Addon pinned-vpc-cni create/);
  });

  it("reaches Ready nodes and a healthy CoreDNS in the first up, with IPv6 and with Auto Mode", async () => {
    const { output } = await up();
    for (const addon of ["vpc-cni", "kube-proxy", "eks-pod-identity-agent"]) {
      assertOrder(output, ["EksClusterReady bare", `Addon bare-${addon}`, "NodeGroup bare-web", "Addon bare-coredns"]);
    }
    assertOrder(output, ["Addon bare-coredns", "kubernetes bare"]);
    assertOrder(output, ["RolePolicy bare-nodes-cni-ipv6", "NodeGroup bare-web"]);
    assertOrder(output, ["RolePolicyAttachment auto.x-cluster-AmazonEKSComputePolicy", "Cluster auto.x"]);
    assert.deepEqual(
      sandbox.aws.eks.all.map((each) => plugins.eksRules.hasReadyNodes(each)),
      [true, true, true, true],
    );
    assert.deepEqual([versions("bare"), versions("auto")], [defaults("1.33"), defaults("1.33")]);
    assert.deepEqual(versions("pinned"), { ...defaults("1.33", ["coredns"]), "vpc-cni": "v1.19.2-eksbuild.9" });
    assert.match(cluster("auto").computeConfig!.nodeRoleArn!, /auto\.x-auto-nodes$/);
  });

  it("moves them all through the upgrade, and creates an add-on that only the new version has after it", async () => {
    const added = { "metrics-server": { addonVersion: "v0.8.0-eksbuild.2" } };
    await up({ version: "1.34", pin: "v1.20.1-eksbuild.3", pinned: { coredns: {}, ...added } });
    assert.deepEqual(versions("bare"), defaults("1.34"));
    const unpinned = defaults("1.34", ["coredns"]);
    assert.deepEqual(versions("pinned"), {
      ...unpinned,
      "vpc-cni": "v1.20.1-eksbuild.3",
      "metrics-server": "v0.8.0-eksbuild.2",
    });
    assert.deepEqual(plugins.log, ["create Addon pinned-metrics-server"]);
  });

  it("follows a pin alone, reconfigures without a downgrade, and adopts a live cluster in place", async () => {
    const pinned = { coredns: { configurationValues: '{"replicaCount":3}' } };
    await up({ pin: "v1.21.1-eksbuild.3", pinned, old: { addons: true, clusterArgs: AUTO_MODE } });
    assert.deepEqual(versions("pinned"), { ...defaults("1.34", ["coredns"]), "vpc-cni": "v1.21.1-eksbuild.3" });
    assert.deepEqual(versions("old"), defaults("1.33"));
    assert.deepEqual(plugins.eksRules.running(cluster("pinned")), ["coredns", "kube-proxy", "vpc-cni"]);
    assert.deepEqual(plugins.log.filter((line) => !line.startsWith("create ")).sort(), [
      "delete Addon pinned-metrics-server",
      "update Addon pinned-coredns",
      "update Cluster old",
    ]);
    assert.deepEqual(
      plugins.log.filter((line) => /^create (Cluster|NodeGroup)/.test(line)),
      [],
    );
  });

  it("then previews no change", async () => {
    const { changes, output } = await project.preview("--expect-no-changes", env());
    assert.deepEqual(Object.keys(changes), ["same"]);
    assert.doesNotMatch(output, /warning/);
  });

  it("changes nothing in an up after a refresh has read the upgraded versions", async () => {
    await project.refresh(env());
    const stored = (type: string, name: string) =>
      project.resources().find(({ urn }) => urn.endsWith(`${type}::${name}`))!;
    assert.deepEqual(
      [stored(":Cluster", "bare").inputs.version, stored(":Addon", "pinned-vpc-cni").inputs.addonVersion],
      ["1.34", "v1.21.1-eksbuild.3"],
    );
    const { changes, output } = await up();
    assert.deepEqual([Object.keys(changes), plugins.log, sandbox.aws.eks.updates.started], [["same"], [], []], output);
  });

  it("leaves the CNI running when addons is turned off, and never lowers a pinned add-on", async () => {
    const { output } = await up({ pin: "v1.20.1-eksbuild.3", old: {} });
    assert.deepEqual([versions("old"), plugins.eksRules.running(cluster("old"))], [{}, CORE]);
    assert.deepEqual(
      plugins.log.filter((line) => line.includes(" Cluster ")),
      ["update Cluster old"],
    );
    assert.equal(versions("pinned")["vpc-cni"], "v1.21.1-eksbuild.3");
    assert.match(output, /vpc-cni stays at v1.21.1-eksbuild.3, above its pin/);
  });

  it("destroys in reverse, and both guards sweep after the cluster", async () => {
    const { output } = await project.destroy();
    for (const guard of ["OrphanDiskGuard bare-sweep", "OrphanNetworkGuard bare-network"]) {
      assertOrder(output, ["Addon bare-coredns", "NodeGroup bare-web", "Addon bare-vpc-cni", "Cluster bare", guard]);
    }
    assertOrder(output, ["OrphanDiskGuard bare-record", "Cluster bare"]);
    assertOrder(output, ["Cluster auto.x", "RolePolicyAttachment auto.x-auto-nodes-AmazonEKSWorkerNodeMinimalPolicy"]);
    assert.deepEqual([sandbox.aws.eks.all, project.resources()], [[], []]);
  });

  it("would have failed in the stand-in with another order, an unresolved conflict or the earlier roles", async () => {
    const plugin = awsPlugin(sandbox, plugins, sandbox.env);
    const create = (kind: string, inputs: object) =>
      plugin.create({ type: `aws:eks/${kind[0]!.toLowerCase()}${kind.slice(1)}:${kind}`, name: "wrong" }, inputs);
    const role = "arn:aws:iam::111122223333:role/plain";
    const group = (clusterName: string) => create("NodeGroup", { clusterName, nodeRoleArn: role });
    const addon = (clusterName: string, addonName: string) => create("Addon", { clusterName, addonName });

    await create("Cluster", { name: "empty", bootstrapSelfManagedAddons: false });
    await assert.rejects(group("empty"), /NodeCreationFailure/);
    await assert.rejects(addon("empty", "coredns"), /DEGRADED/);
    await create("Cluster", { name: "default", kubernetesNetworkConfig: { ipFamily: "ipv6" } });
    plugins.eksRules.editsIn(cluster("default"))["vpc-cni"] = { env: { WARM_IP_TARGET: "2" } };
    await assert.rejects(addon("default", "vpc-cni"), /ConfigurationConflict/);
    await assert.rejects(group("default"), /lacks ec2:AssignIpv6Addresses/);
    await assert.rejects(create("Cluster", { name: "main-prod.eu" }), /not a valid name/);

    const on = { enabled: true };
    const auto = { roleArn: role, computeConfig: on };
    const whole = {
      ...auto,
      kubernetesNetworkConfig: { elasticLoadBalancing: on },
      storageConfig: { blockStorage: on },
    };
    await assert.rejects(create("Cluster", auto), /enabled together/);
    await assert.rejects(create("Cluster", whole), /bootstrapSelfManagedAddons must be set to false/);
    await assert.rejects(create("Cluster", { ...whole, bootstrapSelfManagedAddons: false }), /AmazonEKSComputePolicy/);
  });
});
