/** A kubeconfig, as text, for one server and one bearer token. */
export function kubeconfig({ server, ca, token }: { server: string; ca?: string; token?: string }): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "sandbox", cluster: { server, "certificate-authority-data": ca && btoa(ca) } }],
    users: [{ name: "sandbox", user: { token } }],
    contexts: [{ name: "sandbox", context: { cluster: "sandbox", user: "sandbox" } }],
    "current-context": "sandbox",
  });
}

/** The same kubeconfig, after `kubectl config set-context --current --namespace`. */
export function inNamespace(text: string, namespace: string): string {
  const config = JSON.parse(text);
  config.contexts[0].context.namespace = namespace;
  return JSON.stringify(config);
}
