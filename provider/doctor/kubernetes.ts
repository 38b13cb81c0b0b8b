import { shellWord } from "../core/text";
import { listAggregatedApis } from "../kubernetes/api-services";
import type { KubeClient } from "../kubernetes/client";
import { listWebhookConfigurations, serviceProblem, serviceState } from "../kubernetes/webhooks";
import { counted, failure } from "./report";
import type { LayerCheck } from "./runner";

export const SLOW_API_SERVER =
  "The API server is slow or failing. Check its health, or run again with a longer --timeout.";

export const webhooksCheck: LayerCheck<KubeClient> = {
  layer: "webhooks",
  fix: SLOW_API_SERVER,
  async run(check, client) {
    const configurations = await check.read(() => listWebhookConfigurations(client));
    const hooks = configurations.flatMap((configuration) =>
      configuration.webhooks.map((hook) => ({ ...hook, configuration })),
    );
    const served = hooks.flatMap(({ service, ...hook }) => (service ? [{ ...hook, service }] : []));
    // A controller often has many webhooks behind one Service, which is then read only once.
    const states = new Map<string, ReturnType<typeof serviceState>>();
    await check.readEach(served, async ({ name, service, failurePolicy, configuration }) => {
      const key = JSON.stringify(service);
      const reading = states.get(key) ?? check.read(() => serviceState(client, service));
      states.set(key, reading);
      const state = await reading;
      if (state === "ready") return [];
      const effect = failurePolicy === "Fail" ? "are refused" : "pass without it";
      const remove = `kubectl delete ${configuration.type}webhookconfiguration ${shellWord(configuration.name)}`;
      return [
        failure(
          `${name}: ${serviceProblem(service, state)}, so the requests that it matches ${effect}`,
          `Repair the Service and its pods. If their controller was uninstalled, run \`${remove}\` in this cluster's context.`,
        ),
      ];
    });
    const byUrl = hooks.length - served.length;
    const unchecked = byUrl > 0 ? `; not checked: ${byUrl} with a URL` : "";
    return { summary: `${counted(served.length, "webhook")} behind a Service${unchecked}` };
  },
};

export const aggregatedApisCheck: LayerCheck<KubeClient> = {
  layer: "aggregatedApis",
  fix: SLOW_API_SERVER,
  async run(check, client) {
    const apis = await check.read(() => listAggregatedApis(client));
    for (const { name, service, reason, message } of apis.filter(({ available }) => !available)) {
      const repair =
        reason === "FailedDiscoveryCheck"
          ? `Let the control plane reach the pods of Service ${service.namespace}/${service.name} through the nodes' security group.`
          : `Repair Service ${service.namespace}/${service.name} and its pods.`;
      check.add(
        failure(
          `${name} is unavailable (${reason ?? "not checked yet"})${message ? `: ${message}` : ""}`,
          `${repair} If it was uninstalled, run \`kubectl delete apiservice ${shellWord(name)}\` in this cluster's context.`,
        ),
      );
    }
    return { summary: counted(apis.length, "aggregated API") };
  },
};
