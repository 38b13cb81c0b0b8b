import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs, namesOneCluster } from "../../cluster/access";
import { clusterIdentifier } from "../../cluster/arguments";
import { namespaceName, target } from "../../cluster/target";
import { text } from "../../core/arguments";
import { type ArgumentProblem, problemIf } from "../../core/errors";
import type { Rule } from "../../core/resource";
import { quotedArgument } from "../../core/wording";
import { selectContext } from "../../kubernetes/kubeconfig/context";
import { DRAINED_KINDS, NAMESPACE, VOLUME_CLAIM } from "./kinds";

/** Kubernetes refuses to delete the first three, and creates the last again. */
const PERMANENT_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

const selector = z
  .strictObject({
    apiVersion: target.shape.apiVersion.describe('The API version, such as "cert-manager.io/v1".'),
    kind: text.describe('The kind, such as "Certificate".'),
    namespace: namespaceName.optional().describe("Only those in this namespace. By default, those in all."),
    labels: z.record(text, z.string()).optional().describe("Only those that have all of these labels."),
  })
  .meta({ title: "ClusterDrainObjects" });

export const args = argumentsWith({
  ...accessArguments,
  clusterIdentifier,
  exclude: z.array(target).default([]).describe("Objects to keep. The objects that they depend on are kept too."),
  gitOps: z
    .enum(["suspend", "ignore"])
    .default("suspend")
    .describe("Whether to suspend the Argo CD and Flux objects that deploy to this cluster before deleting anything."),
  objects: z
    .array(selector)
    .default([])
    .describe("Other objects to delete while their operators still run, one entry after another."),
  namespaces: z
    .array(
      namespaceName.refine((name) => !PERMANENT_NAMESPACES.includes(name), "is a namespace that cannot be deleted"),
    )
    .default([])
    .describe("Namespaces to delete after that, with everything in them, volume claims included."),
  onUnconfirmed: z
    .enum(["skip", "fail"])
    .default("skip")
    .describe("What a destroy does when EKS_CONVERGE_DRAIN does not list the cluster."),
  forceEviction: z
    .boolean()
    .default(false)
    .describe(
      "Delete the pods that a disruption budget or `karpenter.sh/do-not-disrupt` keeps on a node that is being removed.",
    ),
});

/** An exclusion that can match nothing would let the drain delete the object that the user meant, so it is refused. */
const exclusionsCanMatch: Rule<Args> = {
  reads: ["exclude", "objects", "namespaces"],
  check({ exclude, objects, namespaces }) {
    const fixed = [...DRAINED_KINDS, ...(namespaces.length > 0 ? [NAMESPACE, VOLUME_CLAIM] : [])];
    const kinds = new Set([...fixed, ...objects].map(({ kind }) => kind));
    return exclude.flatMap(({ kind, namespace }, at): ArgumentProblem[] => {
      if (!kinds.has(kind)) {
        const message = `must be a kind that is drained: ${[...kinds].join(", ")}`;
        return [{ path: `exclude[${at}].kind`, message, unquoted: "must be a kind that is drained" }];
      }
      if (namespace === undefined || fixed.find((each) => each.kind === kind)?.namespaced !== false) return [];
      return [{ path: `exclude[${at}].namespace`, message: `must be left out, because a ${kind} has none` }];
    });
  },
};

/** Deleting one of these would delete objects of other kinds, which no plan would list. */
const objectsHoldNoOthers: Rule<Args> = {
  reads: ["objects"],
  check: ({ objects }) =>
    objects.flatMap(({ apiVersion, kind }, at): ArgumentProblem[] => {
      const path = `objects[${at}].kind`;
      if (apiVersion === "v1" && kind === NAMESPACE.kind) {
        return [{ path, message: `cannot be Namespace. List those in ${quotedArgument("namespaces")}` }];
      }
      const message = "cannot be a definition, whose deletion takes all its objects. Name the kind that it defines";
      return problemIf(kind === "CustomResourceDefinition", path, message);
    }),
};

export const rules = [namesOneCluster, exclusionsCanMatch, objectsHoldNoOthers];
export const outputs = z.strictObject(accessOutputs);

export type Args = z.output<typeof args>;
export type Selector = z.output<typeof selector>;
export type Outputs = z.output<typeof outputs>;

export const DRAIN_VARIABLE = "EKS_CONVERGE_DRAIN";

/** The name that confirms a drain: the cluster's, or with a kubeconfig the context's. */
export function nameToConfirm({ clusterName, kubeconfig, context }: Args): string {
  if (clusterName) return clusterName;
  const selected = selectContext(kubeconfig, context);
  return "message" in selected ? "" : selected.name;
}

/** Only the whole name counts. There is no wildcard, because the variable may outlive the command it was set for. */
export function isConfirmedByEnvironment(args: Args): boolean {
  const name = nameToConfirm(args);
  return name !== "" && (process.env[DRAIN_VARIABLE] ?? "").split(",").some((listed) => listed.trim() === name);
}
