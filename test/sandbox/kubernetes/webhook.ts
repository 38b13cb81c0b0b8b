import { createServer } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { type Listener, listen, readBody } from "../net";
import { createAuthority } from "../pki";
import { temporaryDirectory } from "../processes";
import type { Kubernetes } from ".";

/**
 * A mutating webhook that the real API server calls, dry runs included, for objects labelled `webhook: <name>`.
 * `mutate` returns a JSON patch. Resolves once the server has begun to call it.
 */
export async function startWebhook(
  { admin }: Pick<Kubernetes, "admin">,
  name: string,
  mutate: (object: any) => object[],
): Promise<Listener> {
  const directory = temporaryDirectory();
  const authority = createAuthority(directory.path);
  const { cert, key } = authority.issue(["127.0.0.1"]);
  directory.remove();

  let called = false;
  const server = createServer({ cert, key }, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = JSON.parse(await readBody(incoming));
    called = true;
    const operations = request.name === "webhook-probe" ? [] : mutate(request.object);
    const patch = Buffer.from(JSON.stringify(operations)).toString("base64");
    const response = { uid: request.uid, allowed: true, patchType: "JSONPatch", patch };
    outgoing.setHeader("content-type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
  });
  const listener = await listen(server);

  const labels = { webhook: name };
  const webhook = {
    name: `${name}.eks.test`,
    clientConfig: { url: `https://127.0.0.1:${listener.port}`, caBundle: btoa(authority.cert) },
    rules: [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE", "UPDATE"], resources: ["*"] }],
    objectSelector: { matchLabels: labels },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
  await admin.request("POST", configurations, { metadata: { name }, webhooks: [webhook] });
  for (const deadline = Date.now() + 60_000; !called && Date.now() < deadline; await sleep(50)) {
    const probe = { metadata: { name: "webhook-probe", labels } };
    await admin.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", probe);
  }
  if (called) return listener;
  await listener.stop();
  throw new Error("The API server never called the webhook");
}
