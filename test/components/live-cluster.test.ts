import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { remaining } from "../resources/orphan-disk-guard/support/ebs";
import { type Cluster, type Plugins, type Sandbox, startSandbox } from "../sandbox";
import { inSequence, Stack } from "./support/stack";
import { addVolumes, VOLUMES } from "./support/volumes";

const COREFILE = { corefile: "corp.example:53 { forward . 10.0.0.2 }" };
const CUSTOM_NETWORKING = { env: { AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG: "true" } };
const AUTO_MODE = { enabled: true, nodePools: ["general-purpose"] };
/** Roles and node groups of this name get a prefix, which those of the next name do not. */
const FIRST_NAME = "first one";

/** Makes the program's first read of the state meet what the file backend leaves for a moment during each of its writes. */
const TEAR_STATE = `
  const { writeFileSync } = require("node:fs");
  const { invoke } = pulumi.runtime;
  const attributes = "../.pulumi/stacks/test/dev.json.attrs";
  pulumi.runtime.invoke = async (...call) => {
    try {
      // The engine's own write may mend the file before the read.
      for (let round = 0; round < 20; round++) {
        writeFileSync(attributes, "");
        await invoke(...call);
      }
      throw new Error("the engine can read it");
    } catch (error) {
      writeFileSync(attributes, "{}");
      pulumi.runtime.invoke = invoke;
      console.log("Torn:", error.message);
      throw error;
    }
  };
`;

const PROGRAM = `
  const { component, subnet, rename, hidesState, tearsState, ...args } = settings;
  const renamed = ({ type, props, opts }) =>
    rename && type === "aws:eks/cluster:Cluster" ? { props: { ...props, name: rename }, opts } : undefined;
  if (hidesState) pulumi.runtime.invoke = () => Promise.reject(new Error("HTTP 503"));
  if (tearsState) {${TEAR_STATE}}
  const main = new EksCluster(
    component,
    { subnetIds: [subnet], version: "1.32", nodeGroups: { web: {} }, checkEndpoint: false, ...args },
    { aliases: component === "main" ? [{ name: "${FIRST_NAME}" }] : [], transformations: [renamed] },
  );
  exports.version = main.version;
`;

describe("changes to a live EksCluster under the real engine", () => {
  const it = inSequence(test);
  let sandbox: Sandbox;
  let plugins: Plugins;
  let stack: Stack;
  let cluster: Cluster;
  const addon = (name: string) => cluster.addons.find(({ addonName }) => addonName === name)!;
  /** Runs with edits that are then undone. */
  const attempt = async (verb: "preview" | "up", edits: object, ...flags: string[]) => {
    const { settings } = stack;
    const { output } = await stack.edit(edits).fails(verb, ...flags);
    stack.settings = settings;
    assert.doesNotMatch(output, /^\s+at |error serializing/m);
    assert.deepEqual(plugins.log, []);
    return output;
  };

  before(async () => {
    sandbox = await startSandbox();
    plugins = await sandbox.startPlugins();
    const { eks, network } = sandbox.aws;
    eks.updates.take(0);
    const subnet = network.addSubnet(network.addVpc()).id;
    stack = new Stack(sandbox, plugins, PROGRAM, { component: FIRST_NAME, subnet, orphanDisks: true });
  });
  after(() => sandbox.stop());

  it("fails a preview in which the guards would have another name than the cluster", async () => {
    const output = await attempt("preview", { component: "other", rename: "prod" });
    assert.match(output, /its cluster is "prod", but its guards would sweep "other-dev". Set name: "prod"/);
  });

  it("replaces nothing on a rename that fails half-way, and gives the cluster's name to old and new guards", async () => {
    await stack.run("up");
    cluster = stack.cluster();
    plugins.before = (operation) => assert.notEqual(operation, "update Cluster main");
    await stack.edit({ component: "main", clusterArgs: { tags: { team: "a" } } }).fails("up");
    plugins.before = undefined;
    const { steps } = await stack.edit({ orphanNetwork: true }).run("up");
    const guards = stack.project.resources().filter(({ type }) => type.endsWith("Guard"));
    assert.deepEqual(
      [steps, guards.map(({ inputs }) => inputs.clusterName)],
      [
        ["create OrphanNetworkGuard main-network", "update Cluster main"],
        [cluster.name, cluster.name, cluster.name],
      ],
    );
  });

  it("overwrites no edit when addons is turned on, in that run or the next, and says how to carry them over", async () => {
    const edits = plugins.eksRules.editsIn(cluster);
    Object.assign(edits, { "vpc-cni": CUSTOM_NETWORKING });
    stack.edit({ addons: true, orphanDisks: false, orphanNetwork: false });
    const { output } = await stack.fails("up");
    assert.match(output, /ConfigurationConflict: .*env/);
    assert.match(output, /configurationValues.*pulumi up --replace '\*\*::main-ADDON'/);
    edits.coredns = COREFILE;
    const again = await stack.fails("up");
    assert.match(again.output, /vpc-cni is CREATE_FAILED.*delete-addon .* --preserve/);
    assert.deepEqual(edits, { "vpc-cni": CUSTOM_NETWORKING, coredns: COREFILE });
  });

  it("takes them over once that advice is followed, and turns Auto Mode on in place", async () => {
    const [cni, coredns] = [CUSTOM_NETWORKING, COREFILE].map((each) => ({ configurationValues: JSON.stringify(each) }));
    const addonVersion = sandbox.aws.eks.catalogue.defaultOf("vpc-cni", "1.32");
    const fixed = { nodeGroupName: "fixed", instanceTypes: ["m7i.large"] };
    const nodeGroups = { web: { scalingConfig: { minSize: 1, maxSize: 20 } }, fixed };
    stack.edit({
      addons: { "vpc-cni": { ...cni, addonVersion }, coredns },
      nodeGroups,
      clusterArgs: { computeConfig: AUTO_MODE },
    });
    await stack.run("up", "--replace", "**::main-vpc-cni", "--replace", "**::main-coredns");
    assert.deepEqual(
      ["vpc-cni", "coredns"].map((name) => [addon(name).status, addon(name).configurationValues]),
      [cni, coredns].map((each) => ["ACTIVE", each!.configurationValues]),
    );
    assert.deepEqual([stack.cluster(), cluster.computeConfig?.enabled], [cluster, true]);
  });

  it("keeps later edits and an autoscaler's count through an upgrade, and ignores what only creation uses", async () => {
    addon("coredns").editedInCluster = true;
    const [web] = cluster.nodegroups;
    web!.scalingConfig = { ...web!.scalingConfig, desiredSize: 5 };
    const coredns = { configurationValues: JSON.stringify({ ...COREFILE, replicaCount: 3 }) };
    const cni = { ...stack.settings.addons["vpc-cni"], addonVersion: "v1.20.1-eksbuild.3" };
    const clusterArgs = {
      computeConfig: AUTO_MODE,
      bootstrapSelfManagedAddons: true,
      accessConfig: { bootstrapClusterCreatorAdminPermissions: false },
    };
    const nodeGroups = { ...stack.settings.nodeGroups, web: { scalingConfig: { minSize: 1, maxSize: 30 } } };
    await stack.edit({ version: "1.33", addons: { "vpc-cni": cni, coredns }, clusterArgs, nodeGroups }).run("up");
    assert.deepEqual(
      [addon("coredns").editedInCluster, addon("coredns").addonVersion, addon("coredns").configurationValues],
      [true, sandbox.aws.eks.catalogue.defaultOf("coredns", "1.33"), coredns.configurationValues],
    );
    assert.deepEqual(
      [web!.scalingConfig, plugins.log],
      [{ minSize: 1, maxSize: 30, desiredSize: 5 }, ["update NodeGroup main-web", "update Addon main-coredns"]],
    );
  });

  it("sends no old version or count when the engine retries a failed edit without ignoreChanges", async () => {
    const [web] = cluster.nodegroups;
    web!.scalingConfig = { ...web!.scalingConfig, desiredSize: 6 };
    const { clusterArgs, nodeGroups, addons } = stack.settings;
    const tag = (team: string) => {
      const tagged = (args: object) => ({ ...args, tags: { team } });
      return stack.edit({
        clusterArgs: tagged(clusterArgs),
        nodeGroups: { ...nodeGroups, web: tagged(nodeGroups.web) },
        addons: { ...addons, "vpc-cni": tagged(addons["vpc-cni"]) },
      });
    };
    // These updates read the live values into the stored outputs, and leave the stored inputs behind.
    await tag("x").run("up");
    tag("y");
    // Each run retries one edit, and then fails the next.
    for (const failing of ["Cluster main", "Addon main-vpc-cni", "NodeGroup main-web"]) {
      plugins.before = (operation) => assert.notEqual(operation, `update ${failing}`);
      await stack.fails("up");
      assert.deepEqual(stack.updates, []);
    }
    plugins.before = undefined;
    await stack.run("up");
    assert.deepEqual(
      [stack.updates, plugins.log, web!.scalingConfig.desiredSize],
      [[], ["update NodeGroup main-web"], 6],
    );
  });

  it("fails on a named group that failed to create, even without a handover", async () => {
    const withGroup = (subnet: string) => {
      const late = { nodeGroupName: subnet, subnetIds: [subnet] };
      return stack.edit({ nodeGroups: { ...stack.settings.nodeGroups, late } });
    };
    plugins.eksRules.subnetsWithoutRoute.add("isolated");
    await withGroup("isolated").fails("up");
    const [web] = cluster.nodegroups;
    web!.scalingConfig = { ...web!.scalingConfig, desiredSize: 7 };
    const { output } = await stack.fails("up", "--refresh");
    assert.equal(web!.scalingConfig.desiredSize, 7, "a refresh keeps an autoscaler's count");
    assert.match(output, /node group main-late failed to create.*pulumi up --replace 'urn:\S+::main-late'/);
    withGroup("routed");
  });

  it("lets edits that replace groups through a paused upgrade as planned, and gives the live version", async () => {
    const [old] = cluster.nodegroups;
    old!.scalingConfig = { ...old!.scalingConfig, desiredSize: 8 };
    const { nodeGroups } = stack.settings;
    stack.edit({ nodeGroups: { ...nodeGroups, web: { ...nodeGroups.web, instanceTypes: ["c8i.large"] } } });
    await stack.edit({ version: "1.34", upgrade: { paused: true }, orphanDisks: { minAge: "0s" } }).upAsPlanned();
    const replaced = ["create", "delete"].flatMap((verb) =>
      ["late", "web"].map((key) => `${verb} NodeGroup main-${key}`),
    );
    assert.deepEqual([stack.updates, plugins.log.toSorted()], [[], replaced]);
    const successor = cluster.nodegroups.find(({ instanceTypes }) => instanceTypes?.[0] === "c8i.large");
    assert.equal(successor?.scalingConfig?.desiredSize, 8, "a successor starts at the autoscaler's count");
    assert.deepEqual(await stack.project.outputs(), { version: "1.33" });
  });

  it("refuses what would delete the cluster or a named node group first, before any change", async () => {
    const edits = {
      name: "prod",
      clusterArgs: {
        roleArn: "arn:aws:iam::111122223333:role/own",
        kubernetesNetworkConfig: { serviceIpv4Cidr: "10.9.0.0/16" },
      },
      nodeGroups: { fixed: { nodeGroupName: "fixed", instanceTypes: ["m8i.large"] } },
    };
    const stored = () =>
      stack.project
        .resources()
        .map(({ urn, inputs }) => JSON.stringify([urn, inputs]))
        .sort();
    const before = stored();
    for (const verb of ["preview", "up"] as const) {
      const output = await attempt(verb, edits);
      assert.match(output, /changing name and clusterArgs.roleArn and \S+serviceIpv4Cidr would delete the cluster/);
      assert.match(output, /nodeGroups.fixed.instanceTypes would delete that group.*allowReplacement: true/);
    }
    assert.deepEqual(stored(), before);
  });

  it("deletes nothing for a replacement that it cannot foresee, nor without the state", async () => {
    assert.match(
      await attempt("up", { clusterArgs: { computeConfig: AUTO_MODE } }, "--replace", "**cluster:Cluster::main"),
      /Cluster already exists/,
    );
    assert.match(await attempt("up", { hidesState: true }), /the stack's state could not be read.*HTTP 503/);
    assert.equal(stack.cluster(), cluster);
  });

  it("reads the state whole although the backend was writing it at the first attempt", async () => {
    const output = await attempt("up", { tearsState: true, name: "next" });
    assert.match(output, /Torn: .*failed to load checkpoint: EOF/);
    assert.match(output, /changing name would delete the cluster/);
  });

  it("refuses to take Auto Mode's role and policies while it stays on, and turns it off in place before they go", async () => {
    assert.match(
      await attempt("up", { clusterArgs: {} }),
      /Auto Mode would stay on.*computeConfig: \{ enabled: false \}/,
    );
    await stack.edit({ clusterArgs: { computeConfig: { enabled: false } } }).run("up");
    assert.deepEqual(
      [stack.cluster(), cluster.computeConfig, plugins.log[0], plugins.log.includes("delete Role main-auto-nodes")],
      [cluster, { enabled: false }, "update Cluster main", true],
    );
  });

  it("warns that no guard sweeps after a cluster that is replaced under another name", async () => {
    const { settings } = stack;
    const { output } = await stack.edit({ allowReplacement: true, name: "next" }).run("preview");
    stack.settings = settings;
    assert.match(output, /warning: The guards follow the cluster's new name/);
  });

  it("replaces the cluster when that is allowed, as it is now declared, and sweeps the old one's volumes", async () => {
    const { aws, kubernetes } = sandbox;
    await addVolumes(sandbox, cluster.name);
    // The sandbox's clusters share an API server, so the new one would otherwise have the old one's volumes.
    plugins.before = (operation) => operation === "delete Cluster main" && kubernetes.admin.request("DELETE", VOLUMES);
    const clusterArgs = {
      kubernetesNetworkConfig: { serviceIpv4Cidr: "10.9.0.0/16" },
      accessConfig: { bootstrapClusterCreatorAdminPermissions: false },
    };
    stack.edit({ userMappings: [{ userArn: aws.admin.arn, username: "deployer", groups: ["system:masters"] }] });
    const edits = { allowReplacement: true, version: "1.33", upgrade: {}, nodeGroups: { web: {} }, clusterArgs };
    await stack.edit(edits).run("up");
    const next = stack.cluster();
    assert.notEqual(next, cluster);
    assert.deepEqual([next.version, stack.updates, next.addons.length], ["1.33", [], 2]);
    assert.equal((await next.whoAmI(aws.admin.arn))?.username, "deployer", "the creator has no entry of its own");
    assert.deepEqual(remaining(aws.ec2), ["Retain"]);
  });
});
