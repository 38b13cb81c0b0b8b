import assert from "node:assert/strict";

/** The words by which each cause, or the advice that only fits it, shows in a diagnosis. */
const SIGNS = {
  "rejected credentials": /AWS rejects the credentials/,
  "missing profile": /Check the profile/,
  "ignored profile": /is being ignored/,
  "IAM denial": /Allow \w+:\w+ for these/,
  "wrong account": /belong to account/,
  "no cluster": /cluster was not found/,
  "failed cluster": /cannot recover/,
  "deleted cluster": /once it is gone/,
  "other health issue": /kms enable-key|Map the node role|needs a Node that it fits/,
  clock: /time synchronisation/,
  resolver: /this machine's resolver/,
  "private endpoint": /private only/,
  "allowed CIDRs": /allows only/,
  firewall: /firewall/,
  proxy: /Check that the proxy/,
  "cluster's certificate": /against the cluster's CA/,
  "dropped requests": /drops requests/,
  "not ready": /says that it is not ready/,
  throttling: /throttling requests/,
  "not Kubernetes": /not from Kubernetes/,
  "no entry": /auth add /,
  RBAC: /cannot \w+ resource/,
  "no Service": /Install its controller/,
  "no port": /Correct the Service/,
  "no endpoint": /No pod behind/,
  "pod's certificate": /against its caBundle/,
  "closed port": /Nothing listens/,
  "blocked port": /security group/,
  "failing pod": /logs of its pods/,
  "URL down": /its URL is up/,
  "pod refuses the API server": /refuse the API server/,
  finalizer: /owns the finalizer/,
} as const;

export type CauseName = keyof typeof SIGNS;

export function assertNamesOnly(text: string, ...expected: CauseName[]): void {
  const named = Object.entries(SIGNS).flatMap(([name, sign]) => (sign.test(text) ? name : []));
  assert.deepEqual(named.sort(), expected.sort(), text);
}
