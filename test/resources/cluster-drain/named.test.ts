import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { HOUR } from "../../../provider/core/duration";
import { findProblems } from "../../../provider/core/validate";
import { deletionProblem } from "../../../provider/doctor/namespaces";
import { clusterDrain } from "../../../provider/resources/cluster-drain";
import * as k from "../../sandbox/kubernetes/controller-objects";
import { application, type Deployer, GITOPS_KINDS, GitOps } from "../../sandbox/kubernetes/gitops";
import { KEEP, planFor, refusals, targetOf } from "./support/plans";
import {
  add,
  clock,
  cluster,
  controllers,
  drain,
  driver,
  label,
  MAIN,
  sandbox,
  setUpDrain,
  writes,
} from "./support/setup";

const DATABASES = { apiVersion: "db.example.com/v1", kind: "Database" };

describe("in a cluster", () => {
  setUpDrain([k.DATABASE_KIND, ...GITOPS_KINDS.filter(([, kind]) => kind === "Application")]);

  async function addOperator(): Promise<void> {
    const operator = k.operator("shop", "operator");
    controllers.operators.set(k.DATABASE_FINALIZER, operator);
    await add(k.namespace("shop"), operator, k.database("shop", "orders"), k.volumeClaim("shop", "data"));
  }

  it("named objects go while their operator runs, then their namespace, then the nodes, as the plan says", async () => {
    await addOperator();
    const [first, other] = [{ labels: { tier: "cache" } }, { labels: { tier: "other" }, finalizers: [] }];
    await add(k.database("default", "sessions", first), k.database("default", "billing", other), k.nodePool("pool"));
    await add(k.operator("default", "unnamed"));
    const objects = [
      { ...DATABASES, apiVersion: "db.example.com/v1beta1", namespace: "shop" },
      { ...DATABASES, ...first },
    ];
    await driver.up({ ...MAIN, objects, namespaces: ["shop", "absent"] });
    const { changes } = await driver.previewDestroy();
    assert.deepEqual(changes, [
      "delete Database shop/orders",
      "delete Database default/sessions",
      "delete Namespace shop, with everything in it",
      "delete PersistentVolumeClaim shop/data, with its namespace",
      "delete NodePool pool",
    ]);
    assert.deepEqual(driver.warnings, []);
    await driver.destroy();
    assert.deepEqual(writes, ["databases/orders", "databases/sessions", "namespaces/shop", "nodepools/pool"]);
    assert.deepEqual([driver.announced, driver.warnings], [changes, []]);
    assert.deepEqual(await controllers.remaining(), ["Database billing", "ConfigMap unnamed"]);
  });

  it("without them it warns once, and prints the value that removes them", async () => {
    await addOperator();
    const owner = await controllers.add(k.database("default", "primary"));
    const ownerReferences = [{ ...DATABASES, name: "primary", uid: owner.metadata.uid }];
    await add(
      k.database("default", "replica", { ownerReferences }),
      k.database("default", "kept", KEEP),
      k.service("web"),
    );
    const given = { apiVersion: "v1", kind: "ConfigMap", labels: { "app.kubernetes.io/name": "none" } };
    await drain({ objects: [given] });
    assert.deepEqual([writes.splice(0), driver.warnings.length], [["services/web"], 1]);
    const lines = driver.warnings[0]!.split("\n");
    assert.deepEqual(
      lines.slice(1, -2),
      ["default/primary", "shop/orders"].map((name) => `  Database ${name} (db.example.com/cleanup)`),
    );

    const printed = new Function(`return { ${lines.at(-1)} }`)();
    assert.deepEqual(printed.objects[0], given);
    await drain(printed);
    assert.deepEqual(writes, ["databases/primary", "databases/replica", "databases/orders"]);
  });

  it("a kind that does not answer holds up only a drain that must know what a namespace holds", async () => {
    await add(k.namespace("empty"));
    const { fault } = cluster;
    cluster.fault = (request) => (request.url!.includes("/databases") ? "5xx" : fault!(request));
    await drain();
    assert.match(driver.warnings.join(), /may have been missed.*: databases\.db\.example\.com\.$/);
    await assert.rejects(drain({ namespaces: ["empty"] }), /databases: HTTP 503/);
    assert.deepEqual(writes, []);
  });

  it("a namespace that outlives its operator stalls with the finalizer's name, which stays", async () => {
    await addOperator();
    await assert.rejects(
      drain({ namespaces: ["shop"] }),
      /Namespace shop is not empty.*db\.example\.com\/cleanup.*"objects"/s,
    );
    assert.deepEqual(await controllers.remaining(), ["Namespace shop (terminating)", "Database orders (terminating)"]);

    const { admin } = sandbox.kubernetes;
    const doctorSays = async () =>
      deletionProblem((await admin.request("GET", "/api/v1/namespaces/shop")).body, clock.now() + HOUR).fix;
    assert.ok((await driver.destroy().catch(String))?.includes(await doctorSays()));
    // The stand-in for the namespace controller is stopped, so that the next condition stays.
    cluster.fault = undefined;
    const conditions = [{ type: "NamespaceDeletionDiscoveryFailure", status: "True", message: "Discovery failed" }];
    await admin.request("PATCH", "/api/v1/namespaces/shop/status", { status: { conditions } });
    const stall = String(await driver.destroy().catch(String));
    assert.ok(stall.includes(await doctorSays()) && !stall.includes("operator"), stall);
  });

  it("a namespace is kept for a keep label on an object of any kind, or a keep tag on a claim's volume", async () => {
    await add(
      ...["a", "b", "c", "d", "e"].map((name) => k.namespace(name)),
      k.database("a", "orders", KEEP),
      k.volumeClaim("d", "late"),
      k.manifest("v1", "Secret", { namespace: "e", name: "keys", ...KEEP }),
    );
    const { metadata } = await controllers.add(k.volumeClaim("b", "data"));
    const { id } = sandbox.aws.ec2.add({ tags: KEEP.labels });
    const [claimRef, csi] = [
      { namespace: "b", name: "data", uid: metadata.uid },
      { driver: "ebs.csi.aws.com", volumeHandle: id },
    ];
    await add(
      k.manifest(
        "v1",
        "PersistentVolume",
        { name: "pv" },
        { accessModes: ["ReadWriteOnce"], capacity: { storage: "1Gi" }, claimRef, csi },
      ),
    );
    const late = k.manifest("v1", "Secret", { namespace: "f", name: "late" });
    await add(k.namespace("f"), late, k.gateway("edge"), k.service("web"));
    // One label comes during the wave before the namespaces, and one between the deletes of two namespaces.
    driver.onWrite = () => writes.length > 0 && label(writes.length === 1 ? late : k.volumeClaim("d", "late"));
    await drain({ namespaces: ["a", "b", "c", "d", "e", "f"] });
    assert.deepEqual(writes, ["gateways/edge", "services/web", "namespaces/c"]);
    assert.match(
      driver.warnings.join(),
      /a: Database a\/orders is kept.*b: PersistentVolume pv is kept.*d: PersistentVolumeClaim d\/late/s,
    );
  });

  it("the plan lists the claims that a named object owns through any kinds, and a kept claim keeps its owner", async () => {
    const ownedBy = async (owner: k.Manifest) => {
      const { apiVersion, kind, metadata } = await controllers.add(owner);
      return { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] };
    };
    for (const [name, metadata] of Object.entries({ orders: KEEP, cache: {} })) {
      // The drain has no other reason to read the two kinds in between.
      let owned = await ownedBy(k.database("default", name));
      for (const kind of ["ConfigMap", "Secret"])
        owned = await ownedBy(k.manifest("v1", kind, { namespace: "default", name, ...owned }));
      await add(k.volumeClaim("default", name, { ...owned, ...metadata }));
    }
    await drain({ objects: [DATABASES] });
    assert.deepEqual(driver.announced, [
      "delete Database default/cache",
      "delete PersistentVolumeClaim default/cache, with its owner",
    ]);
    assert.match(driver.warnings.join(), /Database default\/orders: ConfigMap default\/orders is kept/);
  });

  it("a keep label on an object of any kind keeps its owner, and the Application that has deployed it", async () => {
    const { metadata } = await controllers.add(k.database("default", "orders"));
    const ownerReferences = [{ ...DATABASES, name: "orders", uid: metadata.uid }];
    const settings = k.manifest("v1", "ConfigMap", { namespace: "default", name: "settings", ...KEEP });
    const inShop = (app: Deployer) => ({ ...app, metadata: { ...app.metadata, namespace: "shop" } });
    await add(
      k.namespace("shop"),
      k.manifest("v1", "Secret", { namespace: "default", name: "keys", ownerReferences, ...KEEP }),
    );
    const gitOps = new GitOps(sandbox.kubernetes.admin, controllers);
    await gitOps.install([inShop(application("app", [settings]))]);
    const plan = async (inputs: object) => {
      await driver.up({ ...MAIN, gitOps: "ignore", ...inputs });
      return (await driver.previewDestroy()).changes;
    };
    assert.deepEqual(await plan({ objects: [DATABASES] }), []);
    assert.match(driver.warnings.join(), /Database default\/orders: Secret default\/keys is kept/);
    assert.deepEqual(await plan({ namespaces: ["shop"] }), []);
    assert.match(driver.warnings.join(), /Namespace shop: Application shop\/app is kept/);
    await label(settings, null);
    assert.deepEqual(await plan({ namespaces: ["shop"] }), [
      "delete Namespace shop, with everything in it",
      "delete Application shop/app, with its namespace, and with all that it has deployed",
    ]);
    await gitOps.reset();
  });

  it("an entry that can select nothing is named at the apply", async () => {
    const objects = [
      { ...DATABASES, kind: "databases" },
      { apiVersion: "karpenter.sh/v1", kind: "NodePool", namespace: "shop" },
    ];
    await assert.rejects(
      driver.up({ ...MAIN, objects }),
      /objects\[0\]\.kind must be spelt "Database"\.\nobjects\[1\]\.namespace must be left out/,
    );
    await driver.up({ ...MAIN, objects: [{ ...DATABASES, kind: "Cache" }] });
    assert.match(driver.warnings.join(), /objects\[0\] selects nothing, because the cluster has no kind Cache/);
  });
});

it("refuses to name what cannot be deleted, or would take unlisted objects with it", () => {
  const objects = [
    { apiVersion: "v1", kind: "Namespace" },
    { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
  ];
  const paths = (inputs: object) => findProblems(clusterDrain, { ...MAIN, ...inputs }).map(({ path }) => path);
  assert.deepEqual(paths({ objects, namespaces: ["kube-system"] }).sort(), [
    "namespaces[0]",
    "objects[0].kind",
    "objects[1].kind",
  ]);
  const exclude = [targetOf(k.database("shop", "orders"))];
  assert.deepEqual([paths({ exclude }), paths({ exclude, objects: [DATABASES] })], [["exclude[0].kind"], []]);
});

it("deletes an operator's Service, and its binding, with the owner that would create them again", () => {
  const ownedBy = (uid: string) => ({ ownerReferences: [{ uid }] });
  const objects = [
    ...[k.service("plain"), k.database("default", "orders"), k.namespace("shop")],
    k.service("of-orders", ownedBy("Database-orders")),
    k.binding("its-binding", k.stackOf("of-orders", "service.k8s.aws")),
    k.service("of-unnamed", { namespace: "shop", ...ownedBy("Kafka-events") }),
  ];
  const { waves } = planFor(objects, { inputs: { objects: [DATABASES], namespaces: ["shop"] } });
  assert.deepEqual(waves, ["plain", "orders,of-orders,its-binding", "shop,of-unnamed"]);
});

it("deletes nothing named that would take a kept object, or another cluster's, with it", () => {
  const deploying = (name: string, ...objects: k.Manifest[]) => ({
    ...application(name, []),
    status: { resources: objects.map(targetOf) },
  });
  const shop = k.ingress("shop", { namespace: "shop" });
  const remote = { ...deploying("remote"), metadata: { namespace: "hub", name: "remote" } };
  const apps = [
    remote,
    deploying("of-remote", remote),
    deploying("of-shop", shop),
    deploying("of-namespace", k.namespace("shop")),
    deploying("free"),
  ];
  const objects = [shop, ...apps, ...["shop", "hub", "other"].map((name) => k.namespace(name))];
  const inputs = {
    objects: [{ apiVersion: remote.apiVersion, kind: remote.kind }],
    namespaces: ["shop", "hub", "other"],
  };
  const { waves, warnings, changes } = planFor(objects, {
    inputs,
    exclude: [targetOf(shop)],
    elsewhere: ["Application-remote"],
  });
  assert.deepEqual([waves, changes[0]!.reason], [["free", "other"], "with all that it has deployed"]);
  assert.match(
    warnings!.join(),
    /Namespace shop: Ingress shop\/shop is kept.*Namespace hub: Application hub\/remote is left/s,
  );
});

it("follows a claim to its owner through a StatefulSet", () => {
  const set = k.manifest("apps/v1", "StatefulSet", {
    namespace: "shop",
    name: "db",
    ownerReferences: [{ uid: "Database-orders" }],
  });
  const subjects = (metadata: object) => {
    const claim = k.volumeClaim("shop", "data", { ownerReferences: [{ uid: "StatefulSet-db" }], ...metadata });
    return planFor([k.database("shop", "orders"), set, claim], { inputs: { objects: [DATABASES] } }).changes.map(
      ({ subject }) => subject,
    );
  };
  assert.deepEqual([subjects({}), subjects(KEEP)], [["Database shop/orders", "PersistentVolumeClaim shop/data"], []]);
});

it("refuses to delete a controller whose finalizers are still to be removed", () => {
  const karpenter = k.manifest("apps/v1", "Deployment", { namespace: "tools", name: "karpenter" });
  const argo = k.manifest("apps/v1", "StatefulSet", { namespace: "tools", name: "argocd-application-controller" });
  const app = { ...application("addons", []), status: { resources: [targetOf(karpenter)] } };
  const [tools, claim] = [k.namespace("tools"), k.nodeClaim("node-a", "pool")];
  const [namespaces, objects] = [["tools"], [{ apiVersion: app.apiVersion, kind: app.kind }]];
  assert.match(
    refusals([tools, karpenter, claim], { inputs: { namespaces } }),
    /Namespace tools would remove karpenter.*NodeClaim node-a/,
  );
  assert.match(refusals([app, claim], { inputs: { objects } }), /Application default\/addons would remove karpenter/);
  assert.match(
    refusals([tools, argo, app], { inputs: { namespaces } }),
    /deletion of Application default\/addons never ends/,
  );
  assert.equal(refusals([tools, karpenter, argo, app], { inputs: { namespaces, objects } }), "");
});
