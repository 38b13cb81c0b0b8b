import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { namespaceName, objectName, target } from "../../cluster/target";
import { duration, text } from "../../core/arguments";
import type { Rule } from "../../core/resource";
import type { Outcome, Run } from "../../core/run";
import { quotedArgument } from "../../core/wording";

const document = z.record(z.string(), z.unknown(), "must be an object. Parse a YAML or JSON string first");

/** The part of a manifest that says where its create is sent. The server checks the rest. */
const header = z.looseObject({
  apiVersion: target.shape.apiVersion,
  kind: text.refine((kind) => kind !== "List", "cannot be List. Give each item as a manifest of its own"),
  metadata: z.looseObject({ name: objectName.optional(), namespace: namespaceName.optional() }).optional(),
});

export type Manifest = z.output<typeof header>;

const manifest = document.superRefine((value, context) => {
  for (const { path, message } of header.safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: "custom", path, message });
  }
});

const accepted = z
  .strictObject({
    manifest: manifest.describe("The object. Without a name it gets a generated one."),
    expect: document
      .refine(
        (fields) => !Object.keys(fields).some((key) => key.includes(".")),
        'must be nested like the manifest, as in { spec: { size: "small" } }, and not use paths as keys',
      )
      .optional()
      .describe("Fields that the admitted object must have, such as those that a mutating webhook adds."),
  })
  .meta({ title: "AcceptedManifest" });

const podIdentity = z
  .strictObject({
    namespace: namespaceName.describe("The service account's namespace."),
    serviceAccount: objectName.describe("The service account's name."),
    roleArn: z
      .string()
      .regex(/^arn:[\w-]+:iam::\d{12}:role\/\S+$/, "must be an IAM role's ARN")
      .optional()
      .describe("With IRSA, the role that the Pod must get. Pod Identity does not show its role in the Pod."),
  })
  .meta({ title: "PodIdentity" });

const api = z
  .string()
  .regex(
    /^([a-z0-9][a-z0-9.-]*\/[a-z0-9]+|v1)(\/[A-Z][A-Za-z0-9-]*)?$/,
    'must be an API such as "cert-manager.io/v1" or "cert-manager.io/v1/Certificate"',
  );

const controller = z.enum(["aws-load-balancer-controller", "cert-manager"]);

export type ControllerName = z.output<typeof controller>;

const conditions = {
  accepts: z
    .array(accepted)
    .default([])
    .describe("Manifests whose create must succeed, or find that the object exists."),
  rejects: z.array(manifest).default([]).describe("Manifests that a webhook or an admission policy must deny."),
  apis: z
    .array(api)
    .default([])
    .describe('APIs that must be served and answer, such as "cert-manager.io/v1" or "cert-manager.io/v1/Certificate".'),
  webhooks: z
    .array(objectName)
    .default([])
    .describe("Names of webhook configurations that must exist, with a ready endpoint behind each hook's Service."),
  controllers: z.array(controller).default([]).describe("Controllers to wait for, with ready-made checks."),
  podIdentities: z
    .array(podIdentity)
    .default([])
    .describe("Service accounts whose Pods must get the variables of EKS Pod Identity or IRSA."),
};

const CONDITIONS = Object.keys(conditions) as (keyof typeof conditions)[];

export const args = argumentsWith({
  ...accessArguments,
  ...conditions,
  stableFor: duration.default("3s").describe("How long everything given must hold."),
});

export const hasCondition: Rule<Args> = {
  reads: CONDITIONS,
  check(given) {
    if (CONDITIONS.some((name) => given[name].length > 0)) return [];
    const message = `is required unless "rejects", "apis", "webhooks", "controllers" or ${quotedArgument("podIdentities")} is given`;
    return [{ path: "accepts", message }];
  },
};

export const outputs = z.strictObject(accessOutputs);

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

/** What the last check ran against. It holds only digests. */
export interface Memory {
  /** Of the API server's URL. An EKS cluster that is created again has another. */
  readonly endpoint: string;
  /** Of each webhook involved, with its address and CA bundle. Absent if the caller could not list webhooks. */
  readonly webhooks?: readonly string[] | undefined;
}

export type Verified = Outcome<Outputs, Memory>;
export type AdmissionRun = Run<Args, Outputs, Memory>;
