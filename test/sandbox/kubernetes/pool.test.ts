import assert from "node:assert/strict";
import { after, test } from "node:test";
import { REPOSITORY } from "../environment";
import { Child } from "../processes";
import { POOL_VARIABLE, startPool } from "./pool";

const pool = startPool();
after(async () => (await pool).stop());

/** Runs `body` in a process of its own that has borrowed from the pool, and gives what it returns. */
async function borrower(body: string): Promise<any> {
  const script = `
    require("./test/sandbox").startSandbox().then(async (sandbox) => {
      const { aws, kubernetes } = sandbox;
      const cluster = await sandbox.addCluster("main");
      const send = async (...request) => {
        const { status, body } = await kubernetes.admin.request(...request);
        require("node:assert").ok(status < 300, JSON.stringify(body));
        return body;
      };
      console.log(JSON.stringify(await (async () => { ${body} })()));
      await sandbox.stop();
    });`;
  const env = { ...process.env, [POOL_VARIABLE]: String((await pool).port) };
  const options = { cwd: REPOSITORY, env };
  const { stdout, output } = await new Child(process.execPath, ["-r", "./scripts/load-ts.js", "-e", script], options)
    .exited;
  assert.ok(stdout, output);
  return JSON.parse(stdout);
}

const LOOK = `
  const names = async (path) => (await send("GET", path)).items.map(({ metadata }) => metadata.name);
  const seen = {
    url: kubernetes.url,
    requests: await kubernetes.requests(),
    namespaces: await names("/api/v1/namespaces"),
    configMaps: await names("/api/v1/configmaps"),
    roles: await names("/apis/rbac.authorization.k8s.io/v1/clusterroles"),
    groups: (await send("GET", "/apis")).groups.map(({ name }) => name),
    labels: (await send("GET", "/api/v1/namespaces/default")).metadata.labels,
    login: await cluster.whoAmI(aws.admin.arn),
    logged: (await kubernetes.requests()).length,
  };
  await send("POST", "/api/v1/namespaces", { metadata: { name: "held", finalizers: ["example.com/never"] } });`;

test("the next borrower gets the same server as it first was, even if the last one was killed", async () => {
  const first = await borrower(`${LOOK}
    await kubernetes.admin.addNodeRole(aws.iam.addRole("nodes").arn);
    await send("DELETE", "/api/v1/namespaces/held");
    await send("DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterroles/view");
    await send("PATCH", "/api/v1/namespaces/default", { metadata: { labels: { changed: "yes" } } });
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    await send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
      metadata: { name: "widgets.example.com" },
      spec: { group: "example.com", scope: "Cluster", names: { plural: "widgets", kind: "Widget" }, versions },
    });
    const rules = [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"] }];
    const hook = { clientConfig: { url: kubernetes.url }, rules, sideEffects: "None", admissionReviewVersions: ["v1"] };
    await send("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", {
      metadata: { name: "refuses-all" },
      webhooks: [{ name: "all.example.com", ...hook }],
    });
    require("node:fs").writeSync(1, JSON.stringify(seen));
    process.kill(process.pid, "SIGKILL");`);
  assert.equal(first.login.username, "kubernetes-admin");
  assert.equal(first.logged, 1);
  assert.deepEqual(await borrower(`${LOOK} return seen;`), first);
});
