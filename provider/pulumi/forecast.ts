import { awsArguments } from "../aws/arguments";
import { ActiveRun } from "../core/active-run";
import { UserError } from "../core/errors";
import type { Host, Request } from "../core/host";
import type { Resource } from "../core/resource";
import { hasUnknown, pickBy, type Values } from "../core/values";
import { markSecrets } from "./stored";

/**
 * The stable outputs of a stored resource, read from the live state, or `undefined` if that cannot be seen. The preview
 * of an update gives a program no outputs, but it does give it the inputs that `check` returned, so these go there.
 */
export async function forecastOf(resource: Resource, host: Host, request: Request): Promise<Values | undefined> {
  const { replaceOn, stableOutputs = {}, readStableOutputs } = resource;
  // The other arguments are left out, since they may be unknown and cannot change these outputs.
  const needed = [...replaceOn, ...Object.keys(awsArguments), ...Object.values(stableOutputs).flat()];
  const inputs = pickBy(request.inputs, (_, name) => needed.includes(name));
  if (!readStableOutputs || hasUnknown(inputs)) return undefined;
  // The diff comes next and makes the same requests, so it reports whatever goes wrong.
  const silent = { ...host, warn() {}, progress() {} };
  try {
    const run = new ActiveRun("preview", resource, silent, { ...request, inputs }, undefined);
    const outputs = await run.perform(() => readStableOutputs(run));
    return outputs && markSecrets(outputs, (_, value) => run.secrets.appearIn(value));
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
