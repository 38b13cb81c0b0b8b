import { existsSync, readFileSync } from "node:fs";

export const ADMIN_USER = "sandbox-admin";
export const CONTROLLER_USER = "system:kube-controller-manager";

export const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "None", users: ["system:apiserver", CONTROLLER_USER, ADMIN_USER] }, { level: "Metadata" }],
};

export interface AuditedRequest {
  verb: string;
  /** Such as `configmaps` or `deployments/status`. Missing for paths such as `/readyz`. */
  resource?: string;
  /** The API group. Missing for the core one. */
  group?: string;
  namespace?: string;
  name?: string;
  uri: string;
  user?: string;
  dryRun: boolean;
  code: number;
  /** When the server received it, in milliseconds since the epoch. */
  at: number;
}

function requestOf({
  verb,
  objectRef,
  requestURI,
  user,
  responseStatus,
  requestReceivedTimestamp,
}: any): AuditedRequest {
  return {
    verb,
    resource: objectRef?.subresource ? `${objectRef.resource}/${objectRef.subresource}` : objectRef?.resource,
    group: objectRef?.apiGroup,
    namespace: objectRef?.namespace,
    name: objectRef?.name,
    uri: requestURI,
    user: user?.username,
    dryRun: /[?&]dryRun=/.test(requestURI),
    code: responseStatus?.code,
    at: Date.parse(requestReceivedTimestamp),
  };
}

/** Gives a function that returns every request in the log so far, and parses each line only once. */
export function followAuditLog(file: string): () => AuditedRequest[] {
  // A watch is logged both when it starts and when it ends.
  const byId = new Map<string, AuditedRequest>();
  let parsedBytes = 0;
  return () => {
    const log = existsSync(file) ? readFileSync(file) : Buffer.alloc(0);
    // The last line may still be being written.
    const end = log.lastIndexOf("\n") + 1;
    for (const line of log.toString("utf8", parsedBytes, end).split("\n").slice(0, -1)) {
      const event = JSON.parse(line);
      byId.set(event.auditID, requestOf(event));
    }
    parsedBytes = end;
    return [...byId.values()];
  };
}

/** Reviews are created with POST but store nothing. */
export function isWrite({ verb, resource }: AuditedRequest): boolean {
  return /^(create|update|patch|delete)/.test(verb) && resource !== undefined && !resource.endsWith("reviews");
}
