import type { z } from "zod";
import { argumentsWith, clusterName } from "../aws/arguments";
import { Aws } from "../aws/connection";
import { signEksToken } from "../aws/token";
import type { Host } from "../core/host";
import { runTask } from "../core/lifecycle";
import type { Task } from "../core/resource";
import type { Values } from "../core/values";

const args = argumentsWith({ clusterName });

export const tokenTask: Task<z.output<typeof args>> = {
  args,
  afterFailure: "No token was issued.",
  subject: ({ clusterName }) => `Login to EKS cluster "${clusterName}"`,
};

/** A bearer token for an EKS cluster. Its callers show nothing while they wait, so the stall timeout is short. */
export function issueToken(host: Host, inputs: Values): Promise<{ token: string; expirationTimestamp: string }> {
  return runTask(tokenTask, host, { stallTimeout: "30s", ...inputs }, async (run) => {
    const { session } = await Aws.connect(run);
    const signed = await signEksToken(session, await session.login(), run.args.clusterName, run.runtime.clock.now());
    return { token: signed.token, expirationTimestamp: new Date(signed.expiresAt).toISOString() };
  });
}
