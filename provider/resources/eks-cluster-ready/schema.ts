import { z } from "zod";
import { argumentsWith, clusterName, kubernetesVersion } from "../../aws/arguments";
import { readinessArguments } from "../../cluster/arguments";
import { byHost } from "../../core/wording";

export const args = argumentsWith({
  clusterName,
  ...readinessArguments,
  version: kubernetesVersion.optional().describe('Also wait until the cluster is at this version, such as "1.34".'),
  tokenCommand: z
    .enum(["aws", "eks-converge"])
    .default("aws")
    .describe("The program that the kubeconfig runs to log in."),
});

export const outputs = z.strictObject({
  clusterName: z.string().describe("The cluster's name, once it is ready. Pass it to whatever must wait."),
  clusterIdentifier: z
    .string()
    .describe(
      `Changes only when the cluster is re-created.${byHost({ pulumi: " Pass it to a `k8s.Provider`.", other: "" })}`,
    ),
  arn: z.string().describe("The cluster's ARN."),
  endpoint: z.string().describe("The URL of the API server."),
  certificateAuthority: z.string().describe("The cluster's CA, as base64 of the PEM."),
  version: z.string().describe("The Kubernetes version that was verified."),
  authenticationMode: z.string().describe("`CONFIG_MAP`, `API_AND_CONFIG_MAP` or `API`."),
  kubeconfig: z.string().describe("A kubeconfig without a token, which logs in as the configured identity."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

export interface Memory {
  /** The ids of the updates that had ended at the last check. Any other that has ended is newer. */
  readonly endedUpdates: readonly string[];
  /**
   * The last check had no permission to read updates, so one that is not in `endedUpdates` may be older than that
   * check.
   */
  readonly updatesDenied?: true;
}
