export interface WorkloadOptions {
  image?: string;
  /** Laid over the spec. */
  spec?: Record<string, unknown>;
}

/** Its one container is named "main", and its pods are labelled `app: <name>`. */
export function deployment(name: string, { image = "app:1", spec }: WorkloadOptions = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image }] } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

/** It fails with its first pod. */
export function job(name: string, { image = "job:1", spec }: WorkloadOptions = {}) {
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name }, spec: { backoffLimit: 0, template, ...spec } };
}
