import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, describe, it } from "node:test";
import { clusterDrain } from "../../../provider/resources/cluster-drain";
import { orphanNetworkGuard } from "../../../provider/resources/orphan-network-guard";
import { commandLine } from "../../cli/support/command-line";
import { grant } from "../../permissions/support/rbac";
import { type Cluster, type Sandbox, startSandbox } from "../../sandbox";
import { AwsError } from "../../sandbox/aws/service";
import * as k from "../../sandbox/kubernetes/controller-objects";
import { Controllers, installControllerKinds, pathOf } from "../../sandbox/kubernetes/controllers";
import { Driver } from "../../support/driver";
import { SimulatedClock } from "../../support/simulated-clock";
import { type RunningCluster, runningCluster } from "../../teardown/support/running-cluster";

const clock = new SimulatedClock();
const MAIN = { clusterName: "main", stallTimeout: "4s" };
const PROTECTED = { "alb.ingress.kubernetes.io/load-balancer-attributes": "a=b, deletion_protection.enabled=true" };

let sandbox: Sandbox;
let cluster: Cluster;
let controllers: Controllers;
let driver: Driver;
/** The product's writes through the cluster's endpoint, as `plural/name`. */
let writes: string[];

before(async () => {
  sandbox = await startSandbox({ now: clock.now });
  sandbox.applyEnv();
  await installControllerKinds(sandbox.kubernetes.admin);
  controllers = new Controllers(sandbox.kubernetes.admin);
});
beforeEach(async () => {
  writes = [];
  driver = new Driver(clusterDrain, { clock });
  cluster = await sandbox.addCluster("main", { rewriteVersion: true, authenticationMode: "API_AND_CONFIG_MAP" });
  cluster.fault = ({ method, url = "" }) => {
    if (method !== "GET" && !url.endsWith("reviews")) writes.push(url.split("/").slice(-2).join("/"));
    return undefined;
  };
  controllers.serve(cluster);
  process.env.EKS_CONVERGE_DRAIN = "other, main";
});
afterEach(async () => {
  await controllers.reset();
  await cluster.delete();
  sandbox.aws.network.reset();
  sandbox.aws.fault = undefined;
});
after(() => sandbox.stop());

async function add(...objects: k.Manifest[]): Promise<void> {
  for (const object of objects) await controllers.add(object);
}

async function drain(inputs: object = {}): Promise<void> {
  await driver.up({ ...MAIN, ...inputs });
  await driver.destroy();
}

function deny(name: string): void {
  sandbox.aws.fault = ({ action }) =>
    action.endsWith(`:${name}`) ? new AwsError(403, "AccessDenied", "not authorized") : undefined;
}

const label = (object: k.Manifest, value: string | null = "true") =>
  sandbox.kubernetes.admin.request("PATCH", pathOf(object), { metadata: { labels: { "eks-converge-keep": value } } });

const NODES = [k.nodeClass(), k.nodePool("pool"), k.nodeClaim("node-a", "pool")];
const EVERYTHING = [
  ...NODES,
  k.binding("mine"),
  k.service("web"),
  k.ingress("shop"),
  k.gateway("edge"),
  k.service("plain", { finalizers: [] }),
];
const IN_ORDER = [
  "gateways/edge",
  "ingresses/shop",
  "services/web",
  "targetgroupbindings/mine",
  "nodepools/pool",
  "nodeclaims/node-a",
  "ec2nodeclasses/default",
];

describe("a confirmed destroy", () => {
  it("announces its plan, and begins each wave only when the one before is gone", async () => {
    await add(...EVERYTHING);
    await driver.up(MAIN);
    const { changes } = await driver.previewDestroy();
    assert.deepEqual(writes, []);
    const terminating: string[] = [];
    driver.onWrite = async () => {
      terminating.push((await controllers.remaining()).filter((each) => each.includes("terminating")).join());
    };
    await driver.destroy();
    assert.deepEqual(writes, IN_ORDER);
    assert.deepEqual(terminating, ["", "", "Ingress shop (terminating)", "", "", "NodePool pool (terminating)", ""]);
    assert.deepEqual(driver.announced, changes);
    assert.equal(changes[0], "delete Gateway default/edge");
    assert.deepEqual(await controllers.remaining(), ["Service plain"]);
  });

  it("finishes after a kill at each write, and deletes each object once", async () => {
    await add(...EVERYTHING);
    await driver.up(MAIN);
    let kills = 0;
    while (driver.state) {
      let asked = 0;
      driver.onWrite = () => ++asked === 2 && driver.kill();
      await driver.destroy().catch((error) => {
        assert.match(error.message, /killed/);
        kills++;
      });
    }
    assert.equal(kills, IN_ORDER.length - 1);
    assert.deepEqual(writes, IN_ORDER);
  });

  it("keeps what is excluded, marked or built into Auto Mode, and says why", async () => {
    await add(
      ...NODES,
      k.ingress("shop"),
      k.binding("of-shop", k.stackOf("shop")),
      k.service("marked", { labels: { "eks-converge-keep": "true" } }),
      k.service("web"),
      k.nodePool("system", k.AUTO_CLASS),
      k.nodeClass("default", k.AUTO_CLASS),
    );
    const exclude = [k.ingress("shop"), k.nodeClaim("node-a", "pool")];
    await drain({ exclude: exclude.map(({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, name })) });
    assert.deepEqual(writes, ["services/web"]);
    assert.match(driver.warnings.join("\n"), /NodePool pool: NodeClaim node-a is kept, and needs it/);
  });

  describe("with the keep tag set only in AWS", () => {
    beforeEach(async () => {
      const { network } = sandbox.aws;
      const subnets = [network.addSubnet(network.addVpc())];
      const tags = { "eks-converge-keep": "true" };
      network.addBalancer(subnets, { kind: "application", name: "shop", tags });
      network.addBalancer(subnets, { kind: "classic", name: "old", tags });
      network.addBalancer(subnets, { kind: "network", name: "web", tags: { team: "a" } });
      const served = (object: k.Manifest) => k.servedBy(object, object.metadata);
      await add(...[k.ingress("shop"), k.service("old"), k.service("web"), k.service("absent")].map(served));
      await add(k.binding("of-shop", k.stackOf("shop")));
    });

    it("keeps the object of a tagged load balancer of either API, and what it needs", async () => {
      await drain();
      assert.deepEqual(writes, ["services/absent", "services/web"]);
      const warnings = driver.warnings.join("\n");
      assert.match(warnings, /Service default\/old: its load balancer old.elb.test is tagged eks-converge-keep in AWS/);
      assert.match(warnings, /of-shop: Ingress default\/shop is kept, and needs it/);
    });

    for (const denied of ["DescribeTags", "DescribeLoadBalancerAttributes", "DescribeLoadBalancers"]) {
      it(`is refused without ${denied}`, async () => {
        deny(denied);
        await driver.up(MAIN);
        const says = new RegExp(`cannot be read.*Allow elasticloadbalancing:${denied}`);
        assert.match((await driver.previewDestroy()).refusals.join(), says);
        await assert.rejects(driver.destroy(), says);
        assert.deepEqual(writes, []);
      });
    }
  });

  it("does not delete an object that was replaced after the plan", async () => {
    await add(k.binding("mine"));
    driver.onWrite = async () => {
      await controllers.reset();
      await add(k.binding("mine", { "eks-converge-keep": "true" }));
    };
    await drain();
    assert.deepEqual(await controllers.remaining(), ["TargetGroupBinding mine"]);
  });

  it("deletes an object that comes back three times, and then names its field manager", async () => {
    await add(k.service("web"), ...NODES);
    controllers.onRemoved = (object) => controllers.add({ ...object }, undefined, "argocd-controller");
    await assert.rejects(drain(), /Service default\/web was deleted 3 times.*field manager "argocd-controller"/);
    assert.deepEqual(writes, Array(3).fill("services/web"));
  });

  it("succeeds if the cluster goes while it waits", async () => {
    await add(k.service("web"));
    controllers.down.add(k.CLOUD_PROVIDER);
    driver.onWrite = () => clock.after(1500, () => Object.assign(cluster, { status: "DELETING" }));
    // Polls back off to 4 s, so a shorter limit could end before the next one.
    await drain({ stallTimeout: "20s" });
    assert.deepEqual(await controllers.remaining(), ["Service web (terminating)"]);
  });

  it("leaves alone a cluster that was created again, until an apply has seen it", async () => {
    await add(k.service("web"));
    await driver.up(MAIN);
    const { state } = driver;
    cluster.createdAt = new Date(clock.now() + 1000);
    await driver.destroy();
    assert.match(driver.warnings.join(), /created again/);
    assert.deepEqual(writes, []);
    driver.state = state;
    await drain();
    assert.deepEqual(writes, ["services/web"]);
  });
});

describe("a destroy that is not confirmed", () => {
  it("lists what it would remove, says how to confirm, and succeeds", async () => {
    await add(...EVERYTHING);
    cluster.deletionProtection = true;
    for (const value of ["", "true", "*", "main2,mai,MAIN"]) {
      process.env.EKS_CONVERGE_DRAIN = value;
      await drain();
      assert.match(driver.warnings.join(), /EKS_CONVERGE_DRAIN=main\..*delete Gateway.*delete EC2NodeClass default/s);
    }
    assert.deepEqual(writes, []);
  });

  it("fails if the cluster does not answer, since a label may keep something, unless told to give up", async (t) => {
    delete process.env.EKS_CONVERGE_DRAIN;
    await driver.up({ ...MAIN, stallTimeout: "5s" });
    await add(k.service("web", { labels: { "eks-converge-keep": "true" } }));
    cluster.fault = () => "5xx";
    await assert.rejects(driver.destroy(), /HTTP 503.*EKS_CONVERGE_DELETE_UNREACHABLE=true/s);

    process.env.EKS_CONVERGE_DELETE_UNREACHABLE = "true";
    t.after(() => delete process.env.EKS_CONVERGE_DELETE_UNREACHABLE);
    await driver.destroy();
    assert.match(driver.warnings.join(), /counts as destroyed.*HTTP 503/s);
  });

  it("is foreseen by the apply, if it would be refused for a keep that it cannot mark", async () => {
    await add(k.service("web"));
    const exclude = [{ apiVersion: "v1", kind: "Service", name: "web" }];
    await driver.up({ kubeconfig: sandbox.kubernetes.adminKubeconfig, exclude });
    assert.match(driver.warnings.join(), /A destroy may be refused\. Service default\/web cannot be kept/);
  });

  it("with a kubeconfig, is confirmed by the context's name", async () => {
    await add(k.nodePool("pool", undefined, { labels: { "eks-converge-keep": "yes" } }), k.service("web"));
    const kubeconfig = JSON.parse(sandbox.kubernetes.adminKubeconfig);
    kubeconfig.clusters[0].cluster.server = cluster.endpoint;
    kubeconfig.contexts[0].name = kubeconfig["current-context"] = "staging-eu";
    await drain({ clusterName: undefined, kubeconfig });
    assert.match(driver.warnings.join(), /EKS_CONVERGE_DRAIN=staging-eu\./);
    assert.deepEqual(writes, []);
    process.env.EKS_CONVERGE_DRAIN = "staging-eu";
    await drain({ clusterName: undefined, kubeconfig });
    assert.deepEqual(writes, ["services/web"]);
  });
});

describe("what a drain keeps, the network guard keeps", () => {
  const SHOP = { apiVersion: "networking.k8s.io/v1", kind: "Ingress", name: "shop" };
  let running: RunningCluster;
  const exists = (item: Parameters<Sandbox["aws"]["network"]["exists"]>[0]) => sandbox.aws.network.exists(item);
  const survivors = () => (["classic", "tcp", "shop"] as const).filter((name) => exists(running[name].balancer));

  beforeEach(async () => {
    running = runningCluster(sandbox, cluster);
    await running.addObjects(controllers);
  });

  /** The controller reconciles once more, the cluster is deleted, and another process sweeps. */
  async function deleteAndSweep(): Promise<Driver> {
    const guard = new Driver(orphanNetworkGuard, { clock });
    await guard.up({ clusterName: "main", vpcId: running.vpc.id, action: "delete" });
    controllers.reconcileTags(sandbox.aws.network);
    for (const { targets } of [running.classic.balancer, running.tcp.targetGroup, running.shop.targetGroup])
      targets.length = 0;
    await running.destroy.cluster();
    await guard.destroy();
    return guard;
  }

  it("shows each mark in its plan, and calls nothing kept before it is marked", async () => {
    await label(k.service("web"));
    await driver.up(MAIN);
    const { changes } = await driver.previewDestroy();
    const { name } = running.classic.balancer;
    assert.equal(
      changes[0],
      `= record that load balancer ${name}.elb.test is kept, for Service default/web, in the tag eks-converge/drain`,
    );

    deny("AddTags");
    const restore = sandbox.applyEnv({ EKS_CONVERGE_DELETE_UNREACHABLE: "true", EKS_CONVERGE_DRAIN: "main" });
    await assert.rejects(
      driver.destroy().finally(restore),
      /cannot be marked as kept.*Allow elasticloadbalancing:AddTags/,
    );
    assert.deepEqual([writes, driver.warnings], [[], []]);
  });

  it("also under a controller that would remove its legacy tags", async () => {
    controllers.sparesLegacyTags = false;
    await drain({ exclude: [SHOP] });
    const guard = await deleteAndSweep();
    assert.ok([running.shop.balancer, running.shop.targetGroup, running.shop.group].every(exists));
    assert.match(
      guard.notes.join(),
      /a drain has kept it. To release it, remove the tag eks-converge\/drain from network interface/,
    );
  });

  it("also once a balancer has new interfaces, and if its object shows no address", async () => {
    const status = { status: { loadBalancer: null } };
    await sandbox.kubernetes.admin.request("PATCH", `${pathOf(k.ingress("shop"))}/status`, status);
    await drain({ exclude: [SHOP] });
    for (const eni of sandbox.aws.network.interfaces.values()) delete eni.tags["eks-converge/drain"];
    await deleteAndSweep();
    assert.deepEqual(survivors(), ["shop"]);
  });

  it("after the controller has removed a keep tag that was set in AWS, even from a later drain", async () => {
    running.shop.balancer.tags["eks-converge-keep"] = "true";
    await drain();
    controllers.reconcileTags(sandbox.aws.network);
    assert.equal(running.shop.balancer.tags["eks-converge-keep"], undefined);
    await drain();
    assert.match(driver.warnings.join(), /Ingress default\/shop: .* stands for a keep tag/);
    await deleteAndSweep();
    assert.deepEqual(survivors(), ["shop"]);
  });

  it("the nodes of a pool with a keep-tagged instance, and those that it launches later", async () => {
    running.nodes[0]!.tags["eks-converge-keep"] = "true";
    await drain();
    assert.deepEqual(writes, ["ingresses/shop", "services/tcp", "services/web"]);
    const later = running.made.karpenterNode();
    await deleteAndSweep();
    assert.deepEqual(
      [...running.nodes, later].map(({ state }) => state),
      ["running", "running", "running"],
    );
    assert.ok(exists(running.template));
  });

  it("the whole of which one part has the keep tag, since the part would be deleted with it", async () => {
    const { classic, tcp, nodes } = running;
    const attachments = [{ instanceId: nodes[0]!.id, state: "attached" as const, deleteOnTermination: true }];
    const volume = sandbox.aws.ec2.add({ state: "in-use", attachments });
    const other = running.made.karpenterNode();
    await add(k.nodeClaim(other.id, "other"));
    for (const { tags } of [classic.group, tcp.targetGroup, volume, ...sandbox.aws.network.interfacesOf(other)]) {
      tags["eks-converge-keep"] = "true";
    }
    await drain();
    assert.deepEqual(writes, ["ingresses/shop"]);
    await deleteAndSweep();
    assert.deepEqual(survivors(), ["classic", "tcp"]);
    assert.ok([...nodes, other].every(({ state }) => state === "running"));
  });

  it("the target group of a kept binding, but it tags none that no controller made", async () => {
    const own = sandbox.aws.network.addTargetGroup(running.vpc, { name: "own" });
    const groups = { own, made: running.shop.targetGroup };
    for (const [name, { id }] of Object.entries(groups)) {
      await add({ ...k.binding(name, { "eks-converge-keep": "true" }), spec: { targetGroupARN: id } });
    }
    delete process.env.EKS_CONVERGE_DRAIN;
    await drain();
    await deleteAndSweep();
    assert.deepEqual([own.tags, exists(groups.made)], [{}, true]);
  });

  it("an unconfirmed drain releases what has lost its label, but not what another drain has excluded", async () => {
    delete process.env.EKS_CONVERGE_DRAIN;
    for (const object of [k.service("web"), k.service("tcp"), k.nodePool("default")]) await label(object);
    await drain({ exclude: [SHOP] });
    for (const object of [k.service("web"), k.nodePool("default")]) await label(object, null);
    await drain();
    assert.match(
      driver.announced.join(),
      /- the tag eks-converge\/drain of load balancer .*Service default\/web is no longer kept/,
    );
    await deleteAndSweep();
    assert.deepEqual(survivors(), ["tcp", "shop"]);
    assert.ok(!running.nodes.some(exists));
  });

  it("a confirmed drain deletes what only an earlier one has excluded", async () => {
    await drain({ exclude: [SHOP] });
    await drain();
    assert.deepEqual([survivors(), await controllers.remaining()], [[], []]);
  });

  it("sees a keep tag that arrives during a wave", async () => {
    driver.onWrite = () => Object.assign(running.classic.balancer.tags, { "eks-converge-keep": "true" });
    await drain();
    assert.deepEqual(survivors(), ["classic"]);
  });
});

describe("a keep label that arrives during a drain", () => {
  const inGroup = (name: string) => k.ingress(name, { finalizers: ["group.ingress.k8s.aws/shared"] });
  const cases: Record<string, [objects: k.Manifest[], labelled: k.Manifest]> = {
    "a binding": [[k.binding("a"), k.binding("b")], k.binding("b")],
    "another Ingress of the group": [[k.ingress("a"), inGroup("b"), inGroup("c")], inGroup("c")],
    "a NodeClaim of the next pool": [[k.nodePool("a"), k.nodePool("b"), k.nodeClaim("c", "b")], k.nodeClaim("c", "b")],
  };
  for (const [title, [objects, labelled]] of Object.entries(cases)) {
    it(`is seen before the next delete, on ${title}`, async () => {
      await add(...objects);
      driver.onWrite = () => label(labelled);
      await drain();
      assert.deepEqual(
        writes.map((path) => path.split("/")[1]),
        ["a"],
      );
    });
  }

  it("is seen at the next poll, and an object that is being deleted is not called kept", async () => {
    await add(k.service("web"), k.nodePool("pool"));
    controllers.down.add(k.CLOUD_PROVIDER);
    driver.onWrite = () => clock.after(1000, () => Promise.all([label(k.service("web")), label(k.nodePool("pool"))]));
    await drain({ stallTimeout: "10m" });
    assert.deepEqual(writes, ["services/web"]);
    assert.match(
      driver.warnings.join(),
      /keeps:\n {2}NodePool pool: [^\n]*,It is too late to keep.*\n {2}Service default\/web$/,
    );
  });

  it("spares a pod that forceEviction would delete", async () => {
    const held = (name: string) =>
      k.runningPod(name, "node-a", { annotations: { "karpenter.sh/do-not-disrupt": "true" } });
    await add(...NODES, held("a"), held("b"));
    driver.onWrite = () => writes.length === 2 && label(held("b"));
    await assert.rejects(drain({ forceEviction: true }), /Pod default\/b on node node-a is held/);
    assert.deepEqual(writes, ["nodepools/pool", "nodeclaims/node-a", "pods/a"]);
  });
});

describe("deletion protection refuses before any write", () => {
  it("from the cluster, an annotation, a class's parameters and AWS, all named at once", async () => {
    const { network } = sandbox.aws;
    network.addBalancer([network.addSubnet(network.addVpc())], { kind: "network", name: "locked", protected: true });
    const parameters = { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name: "safe" };
    const loadBalancerAttributes = [{ key: "deletion_protection.enabled", value: "true" }];
    await add(
      k.gateway("edge"),
      k.ingress("shop", { annotations: PROTECTED }),
      k.ingress("blog", {}, { ingressClassName: "alb" }),
      k.manifest("networking.k8s.io/v1", "IngressClass", { name: "alb" }, { controller: "a.io/alb", parameters }),
      k.manifest("elbv2.k8s.aws/v1beta1", "IngressClassParams", { name: "safe" }, { loadBalancerAttributes }),
      { ...k.service("tcp"), status: { loadBalancer: { ingress: [{ hostname: "locked.elb.test" }] } } },
    );
    cluster.deletionProtection = true;
    const all =
      /the cluster has deletion.*blog.*IngressClassParams safe.*shop.*annotation.*tcp.*locked.elb.test in AWS/s;
    await assert.rejects(drain(), all);
    const restore = sandbox.applyEnv({
      EKS_CONVERGE_DELETE_UNREACHABLE: "true",
      EKS_CONVERGE_DRAIN: process.env.EKS_CONVERGE_DRAIN!,
    });
    await assert.rejects(drain().finally(restore), all);
    assert.deepEqual(writes, []);
  });

  it("also if it is turned on between the plan and the delete", async () => {
    await add(k.ingress("shop"));
    const protect = { metadata: { annotations: PROTECTED } };
    driver.onWrite = () => sandbox.kubernetes.admin.request("PATCH", pathOf(k.ingress("shop")), protect);
    await assert.rejects(drain(), /Ingress default\/shop has deletion protection/);
    assert.deepEqual(await controllers.remaining(), ["Ingress shop"]);
  });
});

describe("a stall", () => {
  const HELD = [
    k.runningPod("db", "node-a"),
    k.budget("db-budget", "db"),
    k.runningPod("batch", "node-a", { annotations: { "karpenter.sh/do-not-disrupt": "true" } }),
    k.runningPod("free", "node-a"),
    k.runningPod("agent", "node-a", { labels: { app: "db" } }, { tolerations: [{ operator: "Exists" }] }),
    k.runningPod("elsewhere", "managed-node", { labels: { app: "db" } }),
  ];

  it("names the finalizer and its controller, strips nothing, spares the nodes, and resumes", async () => {
    await add(k.service("web"), ...NODES);
    controllers.down.add(k.CLOUD_PROVIDER);
    const named = /no progress for 4s.*Service default\/web has the finalizer service.kubernetes.io.*cloud provider/s;
    await assert.rejects(drain({ forceEviction: true }), named);
    assert.deepEqual(writes, ["services/web"]);
    controllers.down.clear();
    await driver.destroy();
    assert.deepEqual(await controllers.remaining(), []);
  });

  it("names the budget and the pod, and forceEviction deletes those pods alone", async () => {
    await add(...NODES, ...HELD);
    const named =
      /Pod default\/batch on node node-a.*do-not-disrupt.*Pod default\/db.*default\/db-budget.*forceEviction/s;
    await assert.rejects(drain(), named);
    writes = [];
    await drain({ forceEviction: true });
    assert.deepEqual(writes, ["pods/batch", "pods/db", "ec2nodeclasses/default"]);
    assert.ok(driver.announced.includes("delete Pod default/db, in spite of PodDisruptionBudget default/db-budget"));
    assert.deepEqual(await controllers.remaining(), ["PodDisruptionBudget db-budget", "Pod elsewhere"]);
  });

  it("with forceEviction deletes no pod while Karpenter is down, and one that returns three times", async () => {
    await add(...NODES, ...HELD.slice(0, 2));
    controllers.down.add(k.KARPENTER);
    await assert.rejects(drain({ forceEviction: true }), /Check that Karpenter runs/);
    assert.deepEqual(writes.splice(0), ["nodepools/pool", "nodeclaims/node-a"]);
    controllers.down.clear();
    controllers.onRemoved = (pod) => controllers.add({ ...pod });
    await assert.rejects(driver.destroy(), /Pod default\/db on node node-a is held/);
    assert.deepEqual(writes, Array(3).fill("pods/db"));
  });
});

it("a create, and a destroy before its first write, name the rights that are missing", async () => {
  const { arn, name } = sandbox.aws.iam.addUser("deployer");
  cluster.accessEntries.push({ principalArn: arn, type: "STANDARD", username: name });
  await grant(sandbox.kubernetes, name, "default", [
    { verb: "list", resource: "*.*", clusterWide: true },
    { verb: "delete", resource: "services", clusterWide: true },
  ]);
  await add(k.service("web"), ...NODES);
  await driver.up(MAIN);
  const restore = sandbox.applyEnv({ ...sandbox.envFor(arn), EKS_CONVERGE_DRAIN: "main" });
  const inputs = { ...MAIN, stallTimeout: "1s" };
  try {
    await assert.rejects(new Driver(clusterDrain, { clock }).up(inputs), /may not, cluster-wide: delete gateways\./);
    await assert.rejects(driver.destroy(), /may not, cluster-wide: delete nodepools\.karpenter\.sh/);
  } finally {
    restore();
  }
  assert.deepEqual(writes, []);
});

it("the command needs --yes, has --dry-run, and prints what it deleted", async () => {
  await add(k.service("web"), k.ingress("shop"));
  const { exits, json, write } = commandLine(sandbox);
  const exclude = JSON.stringify({ apiVersion: "networking.k8s.io/v1", kind: "Ingress", name: "shop" });
  const file = write("drain.yaml", "kind: ClusterDrain\nname: drain\nclusterName: main\n");
  assert.match((await exits(2, "drain main")).output, /--dry-run.*--yes/);
  assert.match((await exits(0, `destroy -f ${file}`)).output, /EKS_CONVERGE_DRAIN=main/);
  const { stdout } = await exits(0, "drain main --dry-run");
  assert.equal(stdout, "delete Ingress default/shop\ndelete Service default/web\n");
  assert.deepEqual(writes, []);
  assert.deepEqual(await json(0, `drain main --yes --exclude ${exclude}`), { changes: ["delete Service default/web"] });
  assert.deepEqual(await controllers.remaining(), ["Ingress shop"]);
});
