import { z } from "zod";
import { canonicalForms, text } from "../core/arguments";
import type { Change, Refusal } from "../core/plan";
import { type Intent, isAsStored } from "../core/run";
import { isRecord } from "../core/values";
import { argument } from "../core/wording";
import type { KubeClient } from "../kubernetes/client";
import { isBuiltIn, type Location, locate, type Target, targetInWords, unknownKind } from "../kubernetes/discovery";
import { selectContext } from "../kubernetes/kubeconfig/context";
import type { KubeObject } from "../kubernetes/objects";
import { type AccessArgs, ClusterAccess, isGone, type Seen, usesAws } from "./access";
import { clusterRefusals } from "./status";

export const namespaceName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "must be a namespace's name: lower-case letters, digits and hyphens");

export const objectName = text.regex(/^(?!\.\.?$)[^/%]+$/, 'must be an object\'s name, without "/" or "%"');

export const target = z
  .strictObject({
    apiVersion: z
      .string()
      .regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/, 'must be an API version such as "v1" or "apps/v1"')
      .describe('The object\'s API version, such as "apps/v1".'),
    kind: text.describe('The object\'s kind, such as "Deployment".'),
    namespace: namespaceName
      .optional()
      .describe(
        "The object's namespace, if its kind has one. Defaults to \"default\", unless the kubeconfig's context names another: then it is required.",
      ),
    name: objectName.describe("The object's name."),
  })
  .meta({ title: "KubernetesTarget" });

// Spelling out the default namespace must not replace a resource, since that could restore a patch or forget a Job.
canonicalForms.add(target, {
  canonical: (value) => (isRecord(value) ? { ...value, namespace: value.namespace ?? "default" } : value),
});

const NOT_JSON_PATCH =
  "must be an object, not a list of RFC 6902 operations. Write the part of the object that changes: " +
  '{ "op": "replace", "path": "/spec/replicas", "value": 2 } becomes { "spec": { "replicas": 2 } }, and null removes a field';

export const patchDocument = z.record(z.string(), z.unknown(), {
  error: ({ input }) => (Array.isArray(input) ? NOT_JSON_PATCH : "must be an object"),
});

export interface TargetLookup {
  /** `undefined` if the server does not serve the kind. */
  readonly location: Location | undefined;
  readonly object: KubeObject | undefined;
}

export async function findTarget(client: KubeClient, wanted: Target): Promise<TargetLookup> {
  const location = await locate(client, wanted);
  return { location, object: location && (await client.find<KubeObject>(location.path)) };
}

/** Why the target cannot be waited for. A custom kind that is not served yet can be. */
export function targetRefusals(
  { found, cluster }: Seen<Pick<TargetLookup, "location">>,
  intent: Intent<AccessArgs & { readonly target: Target }>,
): Refusal[] {
  if (!found) return clusterRefusals(cluster);
  if (found.location || !isBuiltIn(intent.args.target)) return namespaceRefusals(found.location, intent);
  return [{ message: unknownKind(intent.args.target).message }];
}

/** The namespace of the kubeconfig's context, if it is not `default`. kubectl would use it where none is given. */
export function contextNamespace({ kubeconfig, context }: AccessArgs): string | undefined {
  const selected = kubeconfig ? selectContext(kubeconfig, context) : undefined;
  return selected && "server" in selected && selected.namespace !== "default" ? selected.namespace : undefined;
}

/** Refuses a missing namespace that could mean two. `path` is its argument, and `location` says if its kind has one. */
export function namespaceRefusals(
  location: Location | undefined,
  intent: Intent<AccessArgs>,
  path = "target.namespace",
): Refusal[] {
  const other = location?.namespace && !location.target.namespace ? contextNamespace(intent.args) : undefined;
  if (!other) return [];
  const message =
    `is required, because leaving it out is ambiguous: that means "default", but the kubeconfig's context names "${other}". ` +
    'Give the one that is meant. A resource that was applied without it is in "default".';
  // A refused argument fails a diff, and Pulumi's refresh makes one. So what is stored already fails only in an apply.
  const isStored = ["kubeconfig", "context", path.replace(/\W.*/, "")].every((name) => isAsStored(intent, name));
  return [isStored ? { message: `${argument(path)} ${message}` } : { argument: path, message }];
}

/** What the definitions of the resources that wait for one object have in common. */
export const targetWait = {
  replaceOn: ["target", "clusterName"],
  afterFailure: "Nothing was changed; running again resumes the wait.",
  subject: (args: { readonly target: Target }): string => `Wait for ${targetInWords(args.target)}`,
  outline: (): Change[] => [{ action: "wait", subject: "the target", after: "ready" }],
  usesAws,
  isGone,
  destroyOnlyChecks: ClusterAccess.checkAccount,
};
