import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { type Cluster, type Plugins, type Project, type Sandbox, startSandbox } from "../sandbox";

const COREFILE = { corefile: "corp.example:53 { forward . 10.0.0.2 }" };
const CUSTOM_NETWORKING = { env: { AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG: "true" } };
/** Roles and node groups of this name get a prefix, which those of the next name do not. */
const FIRST_NAME = "first one";

const PROGRAM = `
  const { EksCluster } = require("eks-converge/components");
  const { component, subnet, rename, ...args } = JSON.parse(Buffer.from(process.env.SETTINGS, "base64"));
  const renamed = ({ type, props, opts }) =>
    rename && type === "aws:eks/cluster:Cluster" ? { props: { ...props, name: rename }, opts } : undefined;
  new EksCluster(
    component,
    { subnetIds: [subnet], version: "1.33", nodeGroups: { web: {} }, checkEndpoint: false, ...args },
    { aliases: component === "main" ? [{ name: "${FIRST_NAME}" }] : [], transformations: [renamed] },
  );
`;

describe("changes to a live EksCluster under the real engine", () => {
  let sandbox: Sandbox;
  let plugins: Plugins;
  let project: Project;
  let cluster: Cluster;
  const settings = {};
  const env = (changes = {}) => ({ SETTINGS: btoa(JSON.stringify({ ...settings, ...changes })) });
  const set = (changes: object) => {
    plugins.log.length = 0;
    return env(Object.assign(settings, changes));
  };
  const addon = (name: string) => cluster.addons.find(({ addonName }) => addonName === name)!;

  before(async () => {
    sandbox = await startSandbox();
    plugins = await sandbox.startPlugins();
    const { eks, network } = sandbox.aws;
    eks.updates.take(0);
    project = sandbox.project().write(PROGRAM);
    await project.up(set({ component: FIRST_NAME, subnet: network.addSubnet(network.addVpc()).id, orphanDisks: true }));
    cluster = eks.all[0] as Cluster;
  });
  after(() => sandbox.stop());

  it("replaces nothing on a rename, and gives the cluster's name to old and new guards", async () => {
    const renamed = set({ component: "main", orphanNetwork: true });
    const { changes, output } = await project.preview(renamed);
    assert.deepEqual([changes.create, changes.replace, changes.delete], [1, undefined, undefined], output);
    await project.up(renamed);
    const guards = project.resources().filter(({ type }) => type.endsWith("Guard"));
    assert.deepEqual(
      [plugins.log, guards.map(({ inputs }) => inputs.clusterName)],
      [[], [cluster.name, cluster.name, cluster.name]],
    );
  });

  it("fails a preview in which the guards would have another name than the cluster", async () => {
    const { output } = await sandbox
      .project({ stack: "other" })
      .write(PROGRAM)
      .fails("preview", env({ rename: "prod" }));
    assert.match(output, /its cluster is "prod", but its guards would sweep "main-other". Set name: "prod"/);
  });

  it("overwrites no edit when addons is turned on, and says how to carry them over", async () => {
    const edits = plugins.eksRules.editsIn(cluster);
    Object.assign(edits, { "vpc-cni": CUSTOM_NETWORKING, coredns: COREFILE });
    const { output } = await project.fails("up", set({ addons: true }));
    assert.match(output, /ConfigurationConflict: .*env/);
    assert.match(output, /configurationValues.*pulumi up --replace '\*\*::main-ADDON'/);
    assert.deepEqual(edits, { "vpc-cni": CUSTOM_NETWORKING, coredns: COREFILE });
  });

  it("takes them over once that advice is followed", async () => {
    const [cni, coredns] = [CUSTOM_NETWORKING, COREFILE].map((each) => ({ configurationValues: JSON.stringify(each) }));
    const { output } = await project.up("--replace", "**::main-vpc-cni", set({ addons: { "vpc-cni": cni, coredns } }));
    assert.match(output, /vpc-cni is CREATE_FAILED.*delete-addon .* --preserve/);
    assert.deepEqual(
      ["vpc-cni", "coredns"].map((name) => [addon(name).status, addon(name).configurationValues]),
      [cni, coredns].map((each) => ["ACTIVE", each!.configurationValues]),
    );
  });

  it("keeps later edits through a change of configuration and an upgrade", async () => {
    addon("coredns").editedInCluster = true;
    const coredns = { configurationValues: JSON.stringify({ ...COREFILE, replicaCount: 3 }) };
    await project.up(set({ version: "1.34", addons: { "vpc-cni": {}, coredns } }));
    assert.deepEqual(
      [addon("coredns").editedInCluster, addon("coredns").addonVersion, addon("coredns").configurationValues],
      [true, "v1.12.3-eksbuild.1", coredns.configurationValues],
    );
  });

  it("keeps an autoscaler's count through a refresh and a higher limit, and ignores what only creation uses", async () => {
    const scalingConfig = { minSize: 1, maxSize: 20 };
    const fixed = { nodeGroupName: "fixed", instanceTypes: ["m7i.large"] };
    await project.up(set({ nodeGroups: { web: { scalingConfig }, fixed } }));
    const [web] = cluster.nodegroups;
    web!.scalingConfig = { ...scalingConfig, desiredSize: 15 };
    const clusterArgs = {
      bootstrapSelfManagedAddons: false,
      accessConfig: { bootstrapClusterCreatorAdminPermissions: false },
    };
    await project.preview("--expect-no-changes", set({ clusterArgs }));
    await project.up(set({ nodeGroups: { web: { scalingConfig: { minSize: 1, maxSize: 30 } }, fixed } }));
    assert.deepEqual(
      [web!.scalingConfig, plugins.log],
      [{ minSize: 1, maxSize: 30, desiredSize: 15 }, ["update NodeGroup main-web"]],
    );
    web!.scalingConfig.desiredSize = 25;
    await project.up("--refresh", set({}));
    assert.deepEqual([web!.scalingConfig.desiredSize, plugins.log], [25, []]);
  });

  it("refuses what would delete the cluster or a named node group first, before any change, unless it is allowed", async () => {
    const edits = {
      name: "prod",
      clusterArgs: {
        roleArn: "arn:aws:iam::111122223333:role/own",
        kubernetesNetworkConfig: { serviceIpv4Cidr: "10.9.0.0/16" },
      },
      nodeGroups: { fixed: { nodeGroupName: "fixed", instanceTypes: ["m8i.large"] } },
    };
    const stored = () =>
      project
        .resources()
        .map(({ urn, inputs }) => JSON.stringify([urn, inputs]))
        .sort();
    const before = stored();
    for (const verb of ["preview", "up"] as const) {
      const { output } = await project.fails(verb, env(edits));
      assert.match(output, /changing name and clusterArgs.roleArn and \S+serviceIpv4Cidr would delete the cluster/);
      assert.match(output, /nodeGroups.fixed.instanceTypes would delete that group.*allowReplacement: true/);
      assert.doesNotMatch(output, /^\s+at /m);
    }
    assert.deepEqual([stored(), plugins.log], [before, []]);
    const { output } = await project.preview(env({ ...edits, allowReplacement: true }));
    assert.match(output, /Cluster main replace/);
  });
});
