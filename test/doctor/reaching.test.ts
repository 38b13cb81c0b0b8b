/** The causes for which a cluster cannot be found or reached. */
import assert from "node:assert/strict";
import dns from "node:dns/promises";
import { join } from "node:path";
import { describe, it } from "node:test";
import { MINUTE, SECOND } from "../../provider/core/duration";
import type { Values } from "../../provider/core/values";
import type { Layer } from "../../provider/doctor/report";
import { eksClusterReady } from "../../provider/resources/eks-cluster-ready";
import { objectReady } from "../../provider/resources/object-ready";
import { createAuthority } from "../sandbox/pki";
import { commandIn } from "../support/printed-commands";
import { SimulatedClock } from "../support/simulated-clock";
import { until } from "../support/until";
import { assertNamesOnly, type CauseName } from "./support/causes";
import { diagnoseOn, problemsOf } from "./support/diagnose";

import {
  addCluster,
  as,
  bothFind,
  doctorFinds,
  doctorFindsNothing,
  MAIN,
  paste,
  sandbox,
  stallOf,
  useSandbox,
} from "./support/setup";

useSandbox();

describe("AWS", () => {
  it("credentials that are rejected, missing, of another account or without a permission", async (t) => {
    const restore = sandbox.applyEnv({ AWS_ACCESS_KEY_ID: "AKIAUNKNOWN", AWS_SECRET_ACCESS_KEY: "secret" });
    t.after(restore);
    const both = async (cause: CauseName, inputs: Values) => {
      await doctorFinds("credentials", cause, inputs);
      assertNamesOnly(await stallOf(eksClusterReady, inputs), cause);
    };
    await both("rejected credentials", MAIN);
    restore();
    await both("missing profile", { ...MAIN, profile: "missing" });
    await both("wrong account", { ...MAIN, allowedAccountIds: ["444455556666"] });

    const narrow = { ...MAIN, ...as(sandbox.aws.iam.addRole("narrow", { deny: ["eks:DescribeCluster"] }).arn) };
    assertNamesOnly((await diagnoseOn(new SimulatedClock(), narrow)).cluster.summary, "IAM denial");
    assertNamesOnly(await stallOf(eksClusterReady, narrow), "IAM denial");
  });

  it("a wrong clock", async (t) => {
    sandbox.skew(20 * MINUTE);
    t.after(() => sandbox.skew(0));
    await doctorFinds("clock", "clock");
  });

  it("a cluster that is missing, has failed or is being deleted", async () => {
    await bothFind("cluster", "no cluster", { clusterName: "mian" });
    await bothFind("cluster", "failed cluster", { clusterName: (await addCluster({ status: "FAILED" })).name });
    await bothFind("cluster", "deleted cluster", { clusterName: (await addCluster({ status: "DELETING" })).name });
  });

  it("a cluster that is being created, which the printed command waits for", async () => {
    const cluster = await addCluster({ status: "CREATING" });
    const inputs = { clusterName: cluster.name };
    const text = problemsOf((await diagnoseOn(new SimulatedClock(), inputs)).cluster);
    assertNamesOnly(text);
    const calls = sandbox.aws.calls.length;
    const waiting = paste(commandIn(text, "eks-converge wait"));
    await until("it has asked EKS", () =>
      sandbox.aws.calls.slice(calls).some(({ action }) => action === "eks:DescribeCluster"),
    );
    cluster.status = "ACTIVE";
    await waiting;
    await doctorFindsNothing(inputs);
  });

  it("a health issue of the cluster, a node group or an add-on", async () => {
    const health = <Code>(code: Code) => ({ issues: [{ code }] });
    for (const [layer, options] of [
      ["cluster", { health: health("KmsKeyDisabled" as const) }],
      ["nodeGroups", { nodegroups: [{ nodegroupName: "web", health: health("AccessDenied" as const) }] }],
      ["addons", { addons: [{ addonName: "coredns", health: health("InsufficientNumberOfReplicas" as const) }] }],
    ] satisfies [Layer, object][]) {
      await doctorFinds(layer, "other health issue", { clusterName: (await addCluster(options)).name });
    }
  });
});

describe("the endpoint", () => {
  const gateFinds = async (layer: Layer, cause: CauseName, cluster: { name: string }) =>
    bothFind(layer, cause, { clusterName: cluster.name });

  it("a name that does not resolve, of a public and of a private endpoint", async (t) => {
    t.mock.method(dns, "lookup", () => Promise.reject(new Error("getaddrinfo ENOTFOUND")));
    await gateFinds("dns", "resolver", await addCluster({ host: "new.eks.test" }));
    const resourcesVpcConfig = { endpointPublicAccess: false };
    await gateFinds("dns", "private endpoint", await addCluster({ host: "private.eks.test", resourcesVpcConfig }));
  });

  it("a connection that is refused, with and without allowed CIDRs", async () => {
    const [limited, open] = [
      await addCluster({ resourcesVpcConfig: { publicAccessCidrs: ["203.0.113.0/24"] } }),
      await addCluster(),
    ];
    await Promise.all([limited.balancer.stop(), open.balancer.stop()]);
    await gateFinds("tcp", "allowed CIDRs", limited);
    await gateFinds("tcp", "firewall", open);
  });

  it("a proxy that refuses", async (t) => {
    const cluster = await addCluster({ host: "forbidden.invalid" });
    t.after(sandbox.applyEnv({ HTTPS_PROXY: sandbox.proxy.url }));
    await gateFinds("tcp", "proxy", cluster);
  });

  it("a certificate from another CA", async () => {
    const certificateAuthority = btoa(createAuthority(join(sandbox.directory, "other-ca")).cert);
    await gateFinds("tls", "cluster's certificate", await addCluster({ certificateAuthority }));
  });

  it("an API server that drops requests, is not ready, or throttles", async () => {
    const cluster = await addCluster({ rewriteVersion: true });
    cluster.fault = () => "reset";
    await gateFinds("login", "dropped requests", cluster);
    cluster.fault = () => "5xx";
    await gateFinds("login", "not ready", cluster);
    cluster.fault = () => "throttle";
    await gateFinds("login", "throttling", cluster);
  });

  it("Retry-After is obeyed by a wait and by the probes", async () => {
    const cluster = await addCluster({ rewriteVersion: true });
    const target = { apiVersion: "v1", kind: "Namespace", name: "default" };
    for (const [resource, inputs, unaware] of [
      [objectReady, { target, until: [{ path: ".status.phase", equals: "Active" }] }, 0],
      // The second probe is due before the first one's reply is known.
      [eksClusterReady, {}, 1],
    ] as const) {
      const clock = new SimulatedClock();
      const times: number[] = [];
      cluster.fault = () => {
        times.push(clock.now());
        return "throttle";
      };
      assertNamesOnly(
        await stallOf(resource, { ...inputs, clusterName: cluster.name, stallTimeout: "6s" }, clock),
        "throttling",
      );
      const gaps = times.slice(1).map((time, at) => time - times[at]!);
      assert.ok(gaps.length > 2 && gaps.slice(unaware).every((gap) => gap >= SECOND), gaps.join());
    }
  });
});
