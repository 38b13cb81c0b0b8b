import { Aws } from "../../../aws/connection";
import { hasEndpoint, notReady, viable } from "../../../cluster/status";
import { UserError } from "../../../core/errors";
import { fromLegacy } from "../../../core/legacy";
import { awsAuthMapping } from "..";
import { grantsOf } from "../grants";
import { untilDone } from "../observe";
import { type Args, args } from "../schema";
import { removeFromAwsAuth } from "./from-aws-auth";
import { removeFromEntries } from "./from-entries";
import { type Part, type Removal, removal } from "./outcome";

const SKIPPED: Part = { removed: false, remains: [] };

/**
 * Takes away the access of the one principal in its arguments. A destroy may leave access behind with a warning, but
 * whoever asks for this must not be told that it worked.
 */
export const accessRemoval = fromLegacy<Args, Removal>({
  kind: "AccessRemoval",
  description: "Takes away one principal's access.",
  args,
  outputs: removal,
  replaceOn: [],
  afterFailure: "Everyone else's entries are as they were.",
  subject: awsAuthMapping.subject,
  observe: async () => undefined,
  plan: () => ({ changes: [] }),

  async apply(run) {
    const [grant] = grantsOf(run.args);
    if (!grant) throw new UserError("no principal is named.");
    const { backend } = run.args;
    const aws = await Aws.connect(run);
    const cluster = await untilDone(aws, run, "reading access", async (described) => {
      const cluster = viable(described, aws);
      return hasEndpoint(cluster) ? { done: cluster } : notReady(cluster);
    });
    const mode = cluster.authenticationMode;
    if ((backend === "configMap" && mode === "API") || (backend === "accessEntries" && mode === "CONFIG_MAP")) {
      throw new UserError(`its authentication mode is ${mode}, which does not use ${backend}. Leave out --backend.`);
    }
    if (backend !== "auto" && mode === "API_AND_CONFIG_MAP") {
      run.warn(`Only ${backend} is looked at. Access through the other backend may remain.`);
    }

    // Entries go first, so that the guards of aws-auth know who is left depending on it.
    const skipsEntries = mode === "CONFIG_MAP" || backend === "configMap";
    const entries = skipsEntries ? { ...SKIPPED, left: [] } : await removeFromEntries(aws, run, cluster, grant);
    const skipsAwsAuth = mode === "API" || backend === "accessEntries";
    const awsAuth = skipsAwsAuth ? SKIPPED : await removeFromAwsAuth(aws, run, grant, entries.left);

    const removedFrom = [...(entries.removed ? ["access entries"] : []), ...(awsAuth.removed ? ["aws-auth"] : [])];
    const remains = [...entries.remains, ...awsAuth.remains];
    if (remains.length === 0) return { outputs: { principal: grant.principal, removedFrom } };
    const done = removedFrom.map((place) => `It was removed from ${place}.`);
    throw new UserError([`${grant.principal} still has access.`, ...done, ...remains].join("\n  "));
  },
  destroy: async () => {},
});
