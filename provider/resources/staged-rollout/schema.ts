import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { namespaceName, objectName, patchDocument } from "../../cluster/target";
import { ownershipArguments, text } from "../../core/arguments";
import type { ArgumentProblem } from "../../core/errors";
import type { Rule } from "../../core/resource";
import { isRecord, valueAt } from "../../core/values";
import { jobsOf } from "./jobs";

const object = z.record(z.string(), z.unknown(), "must be an object");

const job = object.refine(
  ({ apiVersion = "batch/v1", kind = "Job", spec }) => apiVersion === "batch/v1" && kind === "Job" && isRecord(spec),
  'must be the manifest of a batch/v1 Job, with a "spec"',
);

const deployment = z
  .strictObject({
    name: objectName.describe("The Deployment's name."),
    patch: patchDocument
      .refine((patch) => valueAt(patch, ["spec", "paused"]) !== true, "must not pause the Deployment")
      .optional()
      .describe("A strategic merge patch, such as a new image."),
  })
  .meta({ title: "StagedDeployment" });

export const args = argumentsWith({
  ...accessArguments,
  namespace: namespaceName.describe("The namespace of the Deployments and the Jobs."),
  revision: text.describe("Identifies this release. The Jobs run again only when it changes."),
  deployments: z
    .array(deployment)
    .min(1, "must name a Deployment")
    .describe("The Deployments to roll out. They are not created by this resource."),
  before: z.array(job).default([]).describe("Job manifests to run, in order, before any Deployment is changed."),
  after: z.array(job).default([]).describe("Job manifests to run, in order, once every Deployment has rolled out."),
  takeOverFrom: ownershipArguments.takeOverFrom,
});

export const outputs = z.strictObject({
  ...accessOutputs,
  revision: z.string().describe("The revision, once it is fully rolled out."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

export interface Memory {
  /** The Deployment whose name the progress record is under, so that reordering the list repeats no Job. */
  readonly recordedUnder: string;
  /** By Deployment, the patch's fingerprint at the last apply. It is not kept for secret values. */
  readonly settled: Readonly<Record<string, string | undefined>>;
  /** The owner of this rollout's claims on the Deployments. Absent if it holds none. */
  readonly claimsAs?: string | undefined;
}

function duplicateNames(items: readonly { readonly path: string; readonly id: string }[]): ArgumentProblem[] {
  return items
    .filter(({ id }, at) => items.findIndex((other) => other.id === id) < at)
    .map(({ path }) => ({ path, message: "has the same name as an earlier one" }));
}

export const rolloutRules: readonly Rule<Args>[] = [
  {
    reads: ["deployments"],
    check: ({ deployments }) =>
      duplicateNames(deployments.map(({ name }, at) => ({ path: `deployments[${at}]`, id: name }))),
  },
  {
    reads: ["before", "after", "namespace"],
    check(given) {
      const steps = [...jobsOf(given, "before"), ...jobsOf(given, "after")];
      const elsewhere = steps
        .filter(({ manifest }) => (valueAt(manifest, ["metadata", "namespace"]) ?? given.namespace) !== given.namespace)
        .map(({ path }) => ({ path: `${path}.metadata.namespace`, message: 'must be "namespace", or left out' }));
      return [...duplicateNames(steps), ...elsewhere];
    },
  },
];
