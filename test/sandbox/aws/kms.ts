import type { Clusters } from "./clusters";
import { AwsError, type Context, type Service } from "./service";

const headers = { "content-type": "application/x-amz-json-1.1" };

/**
 * Only the two calls that repair a cluster's key. A key exists here as the resource of a health issue, whose code gives
 * its state. The issue follows the key at once, where EKS may take three hours.
 */
export function kmsService(clusters: Clusters): Service {
  function change(name: string, keyId: string, { account, region }: Context): object {
    const health = clusters.all
      .filter((cluster) => cluster.account === account && cluster.region === region)
      .map((cluster) => cluster.health)
      .find((each) => each?.issues?.some(({ resourceIds }) => resourceIds?.includes(keyId)));
    const issue = health?.issues?.find(({ resourceIds }) => resourceIds?.includes(keyId));
    if (!health || !issue) throw new AwsError(400, "NotFoundException", `Key '${keyId}' does not exist`);
    const cancels = name === "CancelKeyDeletion";
    if (issue.code !== (cancels ? "KmsKeyMarkedForDeletion" : "KmsKeyDisabled")) {
      throw new AwsError(400, "KMSInvalidStateException", `${keyId} is ${cancels ? "not " : ""}pending deletion.`);
    }
    // A key whose deletion is cancelled is left disabled.
    if (cancels) issue.code = "KmsKeyDisabled";
    else health.issues = health.issues?.filter((each) => each !== issue);
    return cancels ? { KeyId: keyId } : {};
  }

  return {
    name: "kms",
    failures: {
      unknownKey: [400, "UnrecognizedClientException"],
      badSignature: [400, "InvalidSignatureException"],
      misdated: [400, "InvalidSignatureException"],
      expired: [400, "ExpiredTokenException"],
      denied: [400, "AccessDeniedException"],
      throttled: [400, "ThrottlingException"],
      unavailable: [500, "KMSInternalException"],
    },
    parse(request) {
      const [, name] = /^TrentService\.(EnableKey|CancelKeyDeletion)$/.exec(`${request.headers["x-amz-target"]}`) ?? [];
      if (!name) return undefined;
      const input = JSON.parse(request.body);
      const run = async (context: Context) => ({
        status: 200,
        headers,
        body: JSON.stringify(change(name, input.KeyId, context)),
      });
      return { name, input, run };
    },
    formatError: ({ status, code, message }) => ({ status, headers, body: JSON.stringify({ __type: code, message }) }),
  };
}
