import { z } from "zod";
import { awsArguments } from "../../aws/arguments";
import { accessArguments, accessOutputs, namesOneCluster } from "../../cluster/access";
import { target } from "../../cluster/target";
import { commonArguments } from "../../core/arguments";
import type { ArgumentProblem } from "../../core/errors";
import type { Rule } from "../../core/resource";
import { selectContext } from "../../kubernetes/kubeconfig/context";
import { DRAINED_KINDS } from "./kinds";

export const args = z.strictObject({
  ...accessArguments,
  exclude: z.array(target).default([]).describe("Objects to keep. The objects that they depend on are kept too."),
  forceEviction: z
    .boolean()
    .default(false)
    .describe(
      "Delete the pods that a disruption budget or `karpenter.sh/do-not-disrupt` keeps on a node that is being removed.",
    ),
  ...awsArguments,
  ...commonArguments,
});

/** An exclusion that can match nothing would let the drain delete the object that the user meant, so it is refused. */
const exclusionsCanMatch: Rule<Args> = {
  reads: ["exclude"],
  check: ({ exclude }) =>
    exclude.flatMap(({ kind, namespace }, at): ArgumentProblem[] => {
      const known = DRAINED_KINDS.find((each) => each.kind === kind);
      if (!known) {
        const kinds = new Set(DRAINED_KINDS.map((each) => each.kind));
        return [{ path: `exclude[${at}].kind`, message: `must be a kind that is drained: ${[...kinds].join(", ")}` }];
      }
      if (known.namespaced || namespace === undefined) return [];
      return [{ path: `exclude[${at}].namespace`, message: `must be left out, because a ${kind} has none` }];
    }),
};

export const rules = [namesOneCluster, exclusionsCanMatch];
export const outputs = z.strictObject(accessOutputs);

export type Args = z.output<typeof args>;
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
