import assert from "node:assert/strict";
import dns from "node:dns/promises";
import { after, before, describe, mock, test } from "node:test";
import { eksClusterReady } from "../../../provider/resources/eks-cluster-ready";
import { type Sandbox, startSandbox } from "../../sandbox";
import { latency } from "../../sandbox/latency";
import { Driver } from "../../support/driver";

let sandbox: Sandbox;
/** The resolver is replaced, so that no look-up leaves the machine. */
const NAMES = { "127.0.0.1": ["127.0.0.1"], "two.eks.test": ["127.0.0.1", "127.0.0.2"] };

before(async () => {
  sandbox = await startSandbox();
  sandbox.applyEnv();
  mock.method(dns, "lookup", async (name) => {
    if (!NAMES[name]) throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: "ENOTFOUND" });
    return NAMES[name].map((address) => ({ address, family: 4 }));
  });
});
after(() => sandbox.stop());

const up = (clusterName: string, more = {}) => new Driver(eksClusterReady).up({ clusterName, ...more });
/** Long enough for a connection to reach its own deadline. */
const stall = (clusterName: string) => up(clusterName, { stallTimeout: "7s" });

describe("against the real API server", { concurrency: true }, () => {
  test("it waits out every address's last dropped connection, with authenticated probes", async () => {
    let toDrop = 20;
    const policy = (address) => {
      if (address === "127.0.0.1" || toDrop-- <= 0) return "pass";
      return toDrop % 4 === 0 ? "hang" : toDrop % 2 === 0 ? "reset" : "pass";
    };
    const { balancer } = await sandbox.addCluster("two", { host: "two.eks.test", addresses: 2, policy });
    await up("two");
    const second = balancer.connections.filter(({ address }) => address === "127.0.0.2");
    assert.ok(second.length - second.findLastIndex(({ verdict }) => verdict !== "pass") > 60);
    const probes = (await sandbox.kubernetes.requests()).filter(({ uri, code }) => uri === "/readyz" && code === 200);
    assert.ok(probes.length >= 120);
    assert.ok(probes.every(({ user }) => user !== "system:anonymous"));
  });

  test("replies that take 0.3 to 2 s at random are no failures, at either address", async () => {
    // A probe takes three round trips: TCP, TLS and HTTP.
    const slow = latency({ ms: 100, jitterMs: 567 });
    await sandbox.addCluster("slow", { host: "two.eks.test", addresses: 2, latency: slow });
    const gate = new Driver(eksClusterReady);
    assert.equal((await gate.up({ clusterName: "slow", stallTimeout: "20s" })).clusterName, "slow");
    assert.doesNotMatch(gate.progress.join("\n"), /(TCP|TLS|HTTP) to/);
  });

  test("a stall at DNS", async () => {
    await sandbox.addCluster("nameless", { host: "nameless.eks.test" });
    await assert.rejects(stall("nameless"), /DNS to nameless.eks.test: getaddrinfo ENOTFOUND.*resolver/s);
  });

  test("a stall at TCP blames a private endpoint", async () => {
    const resourcesVpcConfig = { endpointPublicAccess: false };
    await (await sandbox.addCluster("private", { resourcesVpcConfig })).balancer.stop();
    await assert.rejects(stall("private"), /TCP to 127.0.0.1: .*private only/s);
  });

  test("a connection that hangs blames the allowed CIDRs", async () => {
    const resourcesVpcConfig = { publicAccessCidrs: ["203.0.113.0/24"] };
    await sandbox.addCluster("fenced", { resourcesVpcConfig, policy: () => "hang" });
    await assert.rejects(stall("fenced"), /no answer in 5s.*allows only 203.0.113.0\/24/s);
  });

  test("a certificate from another CA is never ready", async () => {
    await sandbox.addCluster("impostor", { certificateAuthority: btoa(require("node:tls").rootCertificates[0]) });
    await assert.rejects(stall("impostor"), /TLS to 127.0.0.1: .*certificate/);
  });

  test("a caller without access is not ready, although /readyz is open to anyone", async () => {
    await sandbox.addCluster("closed", { creator: null });
    await assert.rejects(stall("closed"), (error: Error) => {
      assert.match(error.message, /login: HTTP 401/);
      assert.ok(error.message.includes(`The caller is ${sandbox.aws.admin.arn}`));
      return /aws-auth/.test(error.message);
    });
  });

  test("an update that begins during the window starts it again afterwards", async () => {
    const cluster = await sandbox.addCluster("updating");
    let update: any;
    let connectionsAtEnd = Infinity;
    cluster.balancer.policy = () => {
      update ??= sandbox.aws.eks.addUpdate(cluster);
      return "pass";
    };
    let looks = 0;
    sandbox.aws.fault = ({ action }) => {
      if (action !== "eks:DescribeUpdate" || ++looks !== 2) return;
      update.status = "Successful";
      connectionsAtEnd = cluster.balancer.connections.length;
    };
    await up("updating");
    assert.ok(cluster.balancer.connections.length >= connectionsAtEnd + 60);
  });
});
