import assert from "node:assert/strict";
import type { Kubernetes } from "../sandbox";

/** Makes `count` ConfigMaps, and gives a program that patches each of them in the cluster "main". */
export async function patchProgram(
  { admin }: Kubernetes,
  count: number,
  prelude = `const { KubernetesPatch: Subject } = require("eks-converge");`,
): Promise<string> {
  for (let at = 0; at < count; at++) {
    const metadata = { name: `settings-${at}` };
    const { status } = await admin.request("POST", "/api/v1/namespaces/default/configmaps", { metadata });
    assert.ok(status === 201 || status === 409);
  }
  return `${prelude}
    for (let at = 0; at < ${count}; at++) {
      const target = { apiVersion: "v1", kind: "ConfigMap", name: "settings-" + at };
      new Subject("patch-" + at, { clusterName: "main", target, patch: { data: { level: "debug" } } });
    }`;
}
