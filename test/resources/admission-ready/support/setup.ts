import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { UserError } from "../../../../provider/core/errors";
import type { Values } from "../../../../provider/core/values";
import { admissionReady } from "../../../../provider/resources/admission-ready";
import { send } from "../../../permissions/support/rbac";
import { startSandbox } from "../../../sandbox";
import {
  addDefinition,
  type Decide,
  onCreate,
  startWebhookServer,
  type WebhookType,
} from "../../../sandbox/kubernetes/admission";
import { widgetRules } from "../../../sandbox/kubernetes/late-operator";
import { addService, setEndpoint } from "../../../sandbox/kubernetes/pod-server";
import { Driver, type DriverOptions } from "../../../support/driver";
import { SimulatedClock } from "../../../support/simulated-clock";
import { until } from "../../../support/until";

export type World = Awaited<ReturnType<typeof startWorld>>;

/** A real API server, and a simulated clock for the resource. */
export async function startWorld() {
  const clock = new SimulatedClock();
  const sandbox = await startSandbox({ now: clock.now });
  const { kubernetes } = sandbox;
  const parts: { stop(): unknown }[] = [];
  let count = 0;

  const world = {
    clock,
    sandbox,
    kubernetes,
    send: (method: string, path: string, body?: unknown) => send(kubernetes, method, path, body),

    /** Returns once the admin's dry run gets a reply that matches. The API server learns of changes in real time. */
    replies: (path: string, manifest: object, pattern: RegExp, admin = kubernetes.admin) =>
      until(`a dry run gets ${pattern}`, async () =>
        pattern.test(JSON.stringify((await admin.request("POST", `${path}?dryRun=All`, manifest)).body)),
      ),

    /** Runs `act` when that much simulated time has passed. Time stands still until it has finished. */
    after(ms: number, act: () => Promise<unknown>): void {
      clock.after(ms, () => void clock.within(Infinity, "the test's step", act));
    },

    /** Each simulated second costs 25 real dry runs, so this leaps over the middle of a long wait that starts now. */
    leap(fromMs: number, toMs: number): void {
      world.after(fromMs, async () => {
        await nextTurn();
        clock.skip(toMs - fromMs);
      });
    },

    /** By default it logs in as the admin, through a kubeconfig, and has the shortest window. */
    resource(given: Values, options: DriverOptions = {}) {
      const driver = new Driver(admissionReady, { clock, ...options });
      const inputs = {
        ...(given.clusterName ? {} : { kubeconfig: kubernetes.adminKubeconfig }),
        stableFor: "0s",
        ...given,
      };
      const timed = async <Result>(act: () => Promise<Result>) => {
        const began = clock.now();
        return { result: await act(), seconds: (clock.now() - began) / 1000 };
      };
      return {
        driver,
        preview: (more: Values = {}) => driver.preview({ ...inputs, ...more }),
        /** Resolves to the simulated seconds that it took. */
        up: async (more: Values = {}) => (await timed(() => driver.up({ ...inputs, ...more }))).seconds,
        /** Resolves to the simulated seconds that it took. */
        async fails(pattern: RegExp, stallTimeout = "3s") {
          const { result, seconds } = await timed(() => driver.up({ ...inputs, stallTimeout }).catch((error) => error));
          assert.ok(result instanceof UserError, `it should have failed, and gave ${result?.stack ?? "outputs"}`);
          assert.match(result.message, pattern);
          return seconds;
        },
      };
    },

    /** A webhook server behind a Service that has a ready endpoint. */
    async webhookServer(decide: Decide) {
      const service = { namespace: "default", name: `hook-${++count}` };
      const server = await startWebhookServer(kubernetes, decide, service);
      parts.push(server);
      const pod = kubernetes.podNetwork.addPod(server.port);
      await addService(kubernetes, service);
      await setEndpoint(kubernetes, service, pod);
      return { server, service, pod, setReady: (ready: boolean) => setEndpoint(kubernetes, service, pod, ready) };
    },

    /** A kind Widget in a group of its own, and a server for its webhooks, which are not registered yet. */
    async widgets(spec?: object) {
      const hook = await world.webhookServer(widgetRules);
      const { name } = hook.service;
      const group = `${name}.example.com`;
      const path = `/apis/${group}/v1/namespaces/default/widgets`;
      const widget = (fields: object = {}, metadata: object = { name: "probe" }) => ({
        apiVersion: `${group}/v1`,
        kind: "Widget",
        metadata,
        spec: fields,
      });
      await addDefinition(kubernetes, { group, kind: "Widget", spec });
      await until(
        "Widget is served",
        async () => (await kubernetes.admin.request("GET", `/apis/${group}/v1`)).status === 200,
      );
      const register = (type: WebhookType, fields: object = {}) =>
        hook.server.register(type, name, { name: `${type}.${group}`, rules: onCreate(`widgets.${group}`), ...fields });
      const replies = (pattern: RegExp, fields: object = {}) =>
        world.replies(path, widget(fields, { generateName: "test-" }), pattern);
      return {
        ...hook,
        name,
        group,
        path,
        widget,
        register,
        replies,
        /** As `replies`, for a change that the API server notices only when it opens a new connection to the webhook. */
        repliesAfterReconnect: (pattern: RegExp) =>
          until(`a new connection gets ${pattern}`, async () => {
            hook.server.disconnect();
            return pattern.test(JSON.stringify(await kubernetes.admin.request("POST", `${path}?dryRun=All`, widget())));
          }),
        accepts: [{ manifest: widget() }],
        mutates: [{ manifest: widget(), expect: { spec: { size: "small" } } }],
        rejects: [widget({ replicas: -1 })],
        /** Registers both webhooks, and returns once the API server calls them. */
        async install(fields: object = {}) {
          await Promise.all([register("mutating", fields), register("validating", fields)]);
          await replies(/"size":"small"/);
          await replies(/must not be negative/, { replicas: -1 });
        },
      };
    },

    async stop() {
      for (const part of parts) await part.stop();
      await sandbox.stop();
    },
  };
  return world;
}
