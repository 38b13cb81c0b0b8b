import { parse } from "yaml";
import type { Sandbox } from "../..";
import type { Environment } from "../../environment";
import { KubernetesClient } from "../../kubernetes/client";
import { changedKeys, type Plugin, type Properties, UNKNOWN } from "./protocol";

/** No chart can be downloaded, so a release installs nothing. */
const HELM_RELEASE = "kubernetes:helm.sh/v3:Release";

const SIGNATURE = "4dabf18193072939515e22adb298388d";

/** The engine sends each secret wrapped. It stays so in the outputs, and is opened only for the API server. */
const withSecretsOpen = (values: Properties): Properties =>
  JSON.parse(JSON.stringify(values), (_, value) => (value?.[SIGNATURE] ? value.value : value));

/** Applies and deletes objects through the kubeconfig that it is given. It retries nothing and awaits nothing. */
export function kubernetesPlugin(sandbox: Sandbox, env: Environment): Plugin {
  let kubeconfig: string | undefined;
  let login: Promise<string> | undefined;

  async function tokenOf({ token, exec }: Properties): Promise<string> {
    if (token) return token;
    const extra = Object.fromEntries((exec.env ?? []).map(({ name, value }: Properties) => [name, value]));
    const { code, stdout, output } = await sandbox.run(exec.command, exec.args, { env: { ...env, ...extra } });
    if (code !== 0) throw new Error(`getting credentials: ${output}`);
    return JSON.parse(stdout).status.token;
  }

  async function request(method: string, path: string, body?: Properties) {
    if (!kubeconfig) throw new Error("The stand-in needs a provider with a kubeconfig");
    const { clusters, users } = parse(kubeconfig);
    const { server, "certificate-authority-data": ca } = clusters[0].cluster;
    login ??= tokenOf(users[0].user);
    const client = new KubernetesClient(server, atob(ca), await login);
    const reply = await client
      .request(method, path, body, body && "application/apply-patch+yaml")
      .finally(() => client.close());
    if (reply.status < 300 || (method === "DELETE" && reply.status === 404)) return reply.body;
    throw new Error(`${method} ${path}: ${reply.status} ${reply.body.message}`);
  }

  async function pathOf({ apiVersion, kind, metadata }: Properties): Promise<string> {
    const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const { name, namespaced } = (await request("GET", root)).resources.find((each: Properties) => each.kind === kind);
    return `${root}${namespaced ? `/namespaces/${metadata.namespace ?? "default"}` : ""}/${name}/${metadata.name}`;
  }

  async function apply(name: string, inputs: Properties): Promise<Properties> {
    const open = withSecretsOpen(inputs);
    const object = { ...open, metadata: { name, ...open.metadata } };
    const { metadata } = await request("PATCH", `${await pathOf(object)}?fieldManager=pulumi&force=true`, object);
    return { metadata: { ...object.metadata, namespace: metadata.namespace } };
  }

  return {
    // As pulumi-kubernetes decides: the identifier if both sides have one, and otherwise the kubeconfig's cluster.
    configReplaces(changed, olds, news) {
      if (olds.clusterIdentifier && news.clusterIdentifier) return changed.filter((key) => key === "clusterIdentifier");
      if (!changed.includes("kubeconfig")) return [];
      const serverOf = (text = "") => parse(text)?.clusters?.[0].cluster.server;
      return news.kubeconfig === UNKNOWN || serverOf(olds.kubeconfig) !== serverOf(news.kubeconfig)
        ? ["kubeconfig"]
        : [];
    },
    configure(config) {
      kubeconfig = config.kubeconfig;
    },
    plan(_, { oldInputs: olds, news }) {
      const moves = ["name", "namespace"].some((key) => olds.metadata?.[key] !== news.metadata?.[key]);
      return { planned: news, changed: changedKeys(olds, news), replacing: moves ? ["metadata"] : [] };
    },
    // A yaml/v2 group gives its `objs`. No chart can be downloaded, so a Helm v4 chart renders one ConfigMap.
    construct: ({ name }, { objs = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name } }] }) =>
      objs.map((inputs: Properties) => ({
        type: `kubernetes:${inputs.apiVersion.replace(/^v1$/, "core/v1")}:${inputs.kind}`,
        name: inputs.metadata.name,
        inputs,
      })),
    create: async ({ type, name }, inputs) => ({
      id: withSecretsOpen(inputs).metadata?.name ?? name,
      outputs: type === HELM_RELEASE ? {} : await apply(name, inputs),
    }),
    update: async ({ type, name }, _, news) => (type === HELM_RELEASE ? {} : apply(name, news)),
    async delete({ type }, outputs) {
      if (type !== HELM_RELEASE) await request("DELETE", await pathOf(withSecretsOpen(outputs)));
    },
  };
}
