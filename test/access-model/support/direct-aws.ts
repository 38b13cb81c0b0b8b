import type { AwsService } from "../../../provider/aws/service";
import { type Aws, AwsError } from "../../sandbox";

/**
 * Makes a service's clients call the stand-in's handlers, which take and give the SDK's own types. The SDK's
 * serialising and signing is most of what a history costs, and has no part in who gets access.
 */
export function callDirectly(service: AwsService<object>, aws: Aws): void {
  const { handlers = {} } = aws.services.find(({ name }) => name === service.prefix)!;
  const { create } = service;
  let real: { config?: object } | undefined;

  service.create = (config) => {
    // The product signs the cluster's token with the settings of a real client.
    real ??= create(config);
    const caller = aws.iam.holderOf(config.credentials!.accessKeyId)!;
    const context = { caller, account: caller.principal.account, region: config.region! };
    const methods = Object.entries(handlers).map(([name, handler]) => [
      name[0]!.toLowerCase() + name.slice(1),
      async (input: object) => {
        try {
          return structuredClone(await handler(structuredClone(input), context));
        } catch (error) {
          if (!(error instanceof AwsError)) throw error;
          const $metadata = { httpStatusCode: error.status };
          throw Object.assign(new Error(error.message), { name: error.code, $fault: "client", $metadata });
        }
      },
    ]);
    return { config: real.config, ...Object.fromEntries(methods) };
  };
}
