import { UserError } from "../../../core/errors";
import { KEYS, type ParsedAwsAuth } from "./parsed";

const WHOLE_KEY_WRITERS: readonly (readonly [RegExp, string])[] = [
  [/pulumi/i, "Pulumi's Kubernetes provider (pulumi-eks)"],
  [/terraform|hashicorp|opentofu/i, "Terraform"],
  [/aws\.cdk\.eks/, "the AWS CDK"],
];

/** Whether anything but this package and EKS, whose field manager is `vpcLambda`, has written the map. */
export function hasOtherWriters({ configMap }: ParsedAwsAuth): boolean {
  return !!configMap.metadata.managedFields?.some(
    ({ manager }) => manager !== "eks-converge" && manager !== "vpcLambda",
  );
}

/** Warns of problems in aws-auth that this resource must leave alone, and of tools that rewrite whole keys. */
export function awsAuthWarnings(awsAuth: ParsedAwsAuth): string[] {
  const { managedFields = [], labels = {} } = awsAuth.configMap.metadata;
  const managerNames = [
    ...managedFields.map(({ manager }) => manager),
    labels["app.kubernetes.io/managed-by"],
    ...Object.keys(labels),
  ];
  const writers = WHOLE_KEY_WRITERS.filter(([pattern]) => managerNames.some((name) => pattern.test(name ?? "")));
  return [
    ...KEYS.flatMap((key) => {
      const list = awsAuth.read(key);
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
