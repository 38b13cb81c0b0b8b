/** The causes for which a webhook, an aggregated API or a namespace holds the API server up. */
import assert from "node:assert/strict";
import { describe, it, type TestContext } from "node:test";
import { systemClock } from "../../provider/core/clock";
import { MINUTE } from "../../provider/core/duration";
import type { Values } from "../../provider/core/values";
import { admissionReady } from "../../provider/resources/admission-ready";
import { kubernetesPatch } from "../../provider/resources/kubernetes-patch";
import {
  addDefinition,
  configurationPath,
  definition,
  onCreate,
  startWebhookServer,
} from "../sandbox/kubernetes/admission";
import { startAggregatedApi } from "../sandbox/kubernetes/aggregated-api";
import { addPodObject, addService, applyObject, setEndpoint } from "../sandbox/kubernetes/pod-server";
import { commandIn } from "../support/printed-commands";
import { SimulatedClock } from "../support/simulated-clock";
import { until } from "../support/until";
import { assertNamesOnly, type CauseName } from "./support/causes";
import { diagnoseOn, problemsOf } from "./support/diagnose";

import {
  admin,
  bothFind,
  doctorFinds,
  doctorFindsNothing,
  MAIN,
  paste,
  sandbox,
  says,
  useSandbox,
} from "./support/setup";

useSandbox({ controllers: true });
let count = 0;

let context: Promise<unknown> | undefined;

async function pasteKubectl(fix: string): Promise<void> {
  context ??= paste(commandIn(fix, "aws eks update-kubeconfig"));
  await context;
  await paste(commandIn(fix, "kubectl"));
}

describe("what the API server has to call", () => {
  /** A webhook that works, behind a Service and a Pod, and a kind of its own. */
  async function controller(t: TestContext) {
    const { kubernetes } = sandbox;
    const name = `hook-${++count}`;
    const [service, group] = [{ namespace: "default", name }, `${name}.example.com`];
    const server = await startWebhookServer(kubernetes, () => undefined, service);
    const pod = kubernetes.podNetwork.addPod(server.port);
    await Promise.all([addService(kubernetes, service), addPodObject(kubernetes, service, pod)]);
    await setEndpoint(kubernetes, service, pod);
    await addDefinition(kubernetes, { group, kind: "Widget" });
    await says(`/apis/${group}/v1`, /"Widget"/);
    const definitionPath = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.${group}`;
    t.after(async () => {
      await kubernetes.admin.request("DELETE", configurationPath("validating", name));
      await admin("PATCH", definitionPath, { spec: { conversion: { strategy: "None", webhook: null } } });
      await server.stop();
    });
    const widgets = `/apis/${group}/v1/namespaces/default/widgets`;
    const manifest = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "probe" } };
    return {
      ...{ name, group, service, server, pod, widgets, manifest, definitionPath },
      servicePath: `/api/v1/namespaces/default/services/${name}`,
      register: (fields: object = {}) =>
        server.register("validating", name, { name: group, rules: onCreate(`widgets.${group}`), ...fields }),
      /** The API server learns of a change in real time, and of some only on a new connection. */
      replies: (pattern: RegExp) =>
        until(`a dry run gets ${pattern}`, async () => {
          server.disconnect();
          return pattern.test(
            JSON.stringify(await kubernetes.admin.request("POST", `${widgets}?dryRun=All`, manifest)),
          );
        }),
    };
  }

  it("a webhook, from its certificate to its Service, and the command that removes a leftover", async (t) => {
    const { name, service, servicePath, server, pod, manifest, register, replies } = await controller(t);
    const both = (cause: CauseName, more: Values = { accepts: [{ manifest }] }) =>
      bothFind("webhooks", cause, MAIN, admissionReady, more);
    await register();
    const earlier = (await sandbox.kubernetes.writes()).length;
    assert.equal((await doctorFindsNothing()).webhooks.summary, "1 webhook");
    const writes = (await sandbox.kubernetes.writes()).slice(earlier);
    assert.deepEqual(
      writes.map(({ dryRun }) => dryRun),
      [true],
    );

    server.rotateCa();
    await replies(/x509/);
    await both("pod's certificate");

    pod.port = undefined;
    await replies(/connection refused/);
    await both("closed port");

    await setEndpoint(sandbox.kubernetes, service, pod, false);
    await replies(/no endpoints/);
    await both("no endpoint");

    await admin("PATCH", servicePath, { spec: { ports: [{ port: 8443 }] } });
    await replies(/no service port/);
    await both("no port");

    await admin("DELETE", servicePath);
    await pasteKubectl((await both("no Service", { webhooks: [name] })).fix);
    await doctorFindsNothing();
  });

  it("a certificate of a webhook that fails open, which no request shows", async (t) => {
    const { group, service, server, register, replies } = await controller(t);
    server.decide = () => ({ deny: "it is called" });
    await register({ failurePolicy: "Ignore" });
    await replies(/it is called/);
    server.rotateCa();
    await replies(/"status":201/);
    const { ok, webhooks } = await diagnoseOn(new SimulatedClock(), MAIN);
    assert.deepEqual([ok, webhooks.status], [true, "warning"]);
    assert.ok(problemsOf(webhooks).startsWith(`${group}: its pods are reached`), problemsOf(webhooks));
    assertNamesOnly(problemsOf(webhooks), "pod's certificate");

    // The counter keeps the old failures, which must not count once the webhook works again.
    await register({ failurePolicy: "Ignore" });
    await replies(/it is called/);
    server.decide = () => undefined;
    await doctorFindsNothing();

    await register({ failurePolicy: "Ignore", rules: onCreate("deployments.apps"), clientConfig: { service } });
    assert.match((await doctorFinds("webhooks", "pod's certificate")).text, /it has no caBundle/);
  });

  it("any resource's write that a webhook holds up gets the same advice", async (t) => {
    const { servicePath, group, widgets, manifest, register, replies } = await controller(t);
    await admin("POST", widgets, { ...manifest, metadata: { name: "live" } });
    await register({ rules: [{ operations: ["*"], apiGroups: [group], apiVersions: ["*"], resources: ["*"] }] });
    await admin("PATCH", servicePath, { spec: { ports: [{ port: 443, name: "other" }] } });
    await replies(/no endpoints/);
    const target = { apiVersion: manifest.apiVersion, kind: "Widget", namespace: "default", name: "live" };
    await bothFind("webhooks", "no endpoint", MAIN, kubernetesPatch, { target, patch: { spec: { a: "b" } } });
  });

  it("a webhook with a URL that is down", async (t) => {
    const { server, manifest, register, replies } = await controller(t);
    const gone = await startWebhookServer(sandbox.kubernetes, () => undefined);
    await gone.stop();
    await register({ clientConfig: { url: gone.url, caBundle: server.caBundle } });
    await replies(/failed calling/);
    await bothFind("webhooks", "URL down", MAIN, admissionReady, { accepts: [{ manifest }] });
  });

  it("a blocked port, also of a webhook that no dry run calls, and a pod that hangs behind an open one", async (t) => {
    const [blocked, uncalled, slow] = [await controller(t), await controller(t), await controller(t)];
    blocked.pod.blocked = uncalled.pod.blocked = true;
    slow.server.decide = () => ({ deny: "it is called" });
    await blocked.register();
    await uncalled.register({ failurePolicy: "Ignore", rules: onCreate("deployments.apps") });
    await slow.register();
    await slow.replies(/it is called/);
    slow.server.decide = () => "hang";
    // Only a real clock ends a request that gets no reply.
    const { webhooks, layers } = await diagnoseOn(systemClock, { ...MAIN, timeout: "1m" });
    assert.deepEqual(
      layers.filter(({ status }) => status === "failed"),
      [webhooks],
    );
    const [first, second, third, ...rest] = problemsOf(webhooks)
      .split("\n")
      .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    assert.match(
      first!,
      new RegExp(`^${blocked.group}: the API server cannot reach port 9443 of pod default/${blocked.name}`),
    );
    assertNamesOnly(first!, "blocked port");
    assertNamesOnly(second!, "blocked port");
    assertNamesOnly(third!, "failing pod");
    assert.deepEqual(rest, []);
  });

  it("a conversion webhook", async (t) => {
    const { group, service, server, widgets, manifest, definitionPath } = await controller(t);
    await admin("POST", widgets, manifest);
    const [v1] = definition({ group, kind: "Widget" }).spec.versions;
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: { service, caBundle: server.caBundle } };
    server.rotateCa();
    const versions = [v1, { ...v1, name: "v1beta1", storage: false }];
    await admin("PATCH", definitionPath, { spec: { versions, conversion: { strategy: "Webhook", webhook } } });
    await says(`/apis/${group}/v1beta1/widgets?limit=1`, /x509/);
    await says("/apis", new RegExp(`${group}/v1beta1`));
    const target = { apiVersion: `${group}/v1beta1`, kind: "Widget", namespace: "default", name: "probe" };
    const more = { target, patch: { spec: { a: "b" } } };
    const { text } = await bothFind("webhooks", "pod's certificate", MAIN, kubernetesPatch, more);
    assert.match(text, /^the conversion webhook of widgets\./);
  });

  it("a namespace that is stuck on an object, and the command that lets it go", async (t) => {
    const { group, manifest } = await controller(t);
    await admin("POST", "/api/v1/namespaces", { metadata: { name: "old" } });
    const metadata = { name: "held", finalizers: ["example.com/hold"] };
    await admin("POST", `/apis/${group}/v1/namespaces/old/widgets`, { ...manifest, metadata });
    await admin("DELETE", "/api/v1/namespaces/old");
    await says("/api/v1/namespaces/old", /example\.com\/hold in 1/);
    const young = await diagnoseOn(new SimulatedClock(), MAIN);
    assert.deepEqual([young.ok, young.namespaces.status], [true, "warning"]);

    sandbox.skew(-6 * MINUTE);
    const report = await diagnoseOn(new SimulatedClock(Date.now() + 6 * MINUTE), MAIN).finally(() => sandbox.skew(0));
    const text = report.layers.map(problemsOf).join("");
    assertNamesOnly(text, "finalizer");
    assert.ok(text.includes(`It still holds widgets.${group}/held (example.com/hold)`), text);
    await pasteKubectl(text);
    await says("/api/v1/namespaces/old", /NotFound/);
  });

  it("an aggregated API, from its answers to its Service, and the command that removes a leftover", async (t) => {
    const api = await startAggregatedApi(sandbox.kubernetes, "metrics.example.com");
    t.after(api.stop);
    const path = "/apis/apiregistration.k8s.io/v1/apiservices/v1.metrics.example.com";
    const both = (cause: CauseName) =>
      bothFind("aggregatedApis", cause, MAIN, admissionReady, { apis: ["metrics.example.com/v1"] });
    await says(path, /MissingEndpoints/);
    await both("no endpoint");

    Object.assign(api, { answers: () => false, failureStatus: 403 });
    await api.setReady(true);
    await says(path, /bad status.*403/);
    await both("pod refuses the API server");

    api.answers = () => true;
    await applyObject(sandbox.kubernetes, `/api/v1/namespaces/default/services/${api.service.name}`, {
      apiVersion: "v1",
      kind: "Service",
      spec: { ports: [{ port: 443, targetPort: 9444 }] },
    });
    await says(path, /"Passed"/);
    await doctorFindsNothing();
    // The API server looks only twice a minute, so the APIService is still Available.
    Object.assign(api, { answers: () => false, failureStatus: 500 });
    await both("failing pod");

    await admin("DELETE", `/api/v1/namespaces/default/services/${api.service.name}`);
    await says(path, /ServiceNotFound/);
    await pasteKubectl((await both("no Service")).fix);
    await doctorFindsNothing();
  });
});
