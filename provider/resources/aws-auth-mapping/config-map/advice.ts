import { UserError } from "../../../core/errors";
import { KEYS, type Snapshot } from "./snapshot";

const WHOLE_KEY_WRITERS: readonly (readonly [RegExp, string])[] = [
  [/pulumi/i, "Pulumi's Kubernetes provider (pulumi-eks)"],
  [/terraform|hashicorp|opentofu/i, "Terraform"],
  [/aws\.cdk\.eks/, "the AWS CDK"],
];

/** What is wrong or risky in the map, without being this resource's to change. */
export function adviceOn(snapshot: Snapshot): string[] {
  const { managedFields = [], labels = {} } = snapshot.configMap.metadata;
  const signs = [
    ...managedFields.map(({ manager }) => manager),
    labels["app.kubernetes.io/managed-by"],
    ...Object.keys(labels),
  ];
  const writers = WHOLE_KEY_WRITERS.filter(([pattern]) => signs.some((sign) => pattern.test(sign ?? "")));
  return [
    ...KEYS.flatMap((key) => {
      const list = snapshot.read(key);
      if (list instanceof UserError) return [list.message];
      return list.entries.flatMap(({ line, problem }) =>
        problem ? [`aws-auth ${key} line ${line}: ${problem}. The entry is left as it is.`] : [],
      );
    }),
    ...writers.map(
      ([, tool]) => `aws-auth is also managed by ${tool}, which rewrites whole keys and will remove these entries.`,
    ),
  ];
}
