import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { INHERITED, inheritAwsSettings, unsupportedFor } from "../provider/pulumi/aws-settings";
import type { ChainArgs } from "./arguments";

/**
 * An identity or an account limit in the arguments must also hold for what makes the cluster, so that gets a provider
 * of its own. A region needs none, because each AWS resource takes one.
 */
export function providerFor(name: string, args: ChainArgs, parent: pulumi.ComponentResource): aws.Provider | undefined {
  if (INHERITED.every((setting) => setting === "region" || args[setting] === undefined)) return undefined;
  const inherited = inheritAwsSettings({ parent });
  // Without these the new provider would fall through to the default chain, and make roles as someone else.
  // It waits on the check, because an error among its inputs would be blamed on one of them.
  const dependsOn = inherited.then((settings): pulumi.Resource[] => {
    const lost = unsupportedFor(args, settings);
    if (lost.length === 0) return [];
    const error = new pulumi.RunError(
      `EksCluster "${name}": the AWS provider or config sets ${lost.join(", ")}, which cannot be passed on. ` +
        'Put those settings in an AWS profile and pass "profile", or use the AWS_* environment variables.',
    );
    // Pulumi prints the stack of a late error, even of a RunError.
    throw Object.assign(error, { stack: error.message });
  });
  const settings = INHERITED.map((setting) => [
    setting,
    pulumi.output(args[setting]).apply((given) => given ?? inherited.then(({ values }) => values[setting])),
  ]);
  const defaultTags = inherited.then((from) => from.defaultTags);
  return new aws.Provider(name, { ...Object.fromEntries(settings), defaultTags }, { parent, dependsOn });
}
