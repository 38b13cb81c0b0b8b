import { z } from "zod";
import { awsArguments, clusterName } from "../aws/arguments";
import { Aws } from "../aws/connection";
import { signEksToken } from "../aws/token";
import { commonArguments } from "../core/arguments";
import { runTask } from "../core/lifecycle";
import type { Task } from "../core/resource";
import type { Run } from "../core/run";
import type { Values } from "../core/values";
import { type Command, flagsOf } from "./command";

const args = z.strictObject({ clusterName, ...awsArguments, ...commonArguments });

type Args = z.output<typeof args>;

const tokenTask: Task<Args> = {
  args,
  afterFailure: "No token was issued.",
  subject: ({ clusterName }) => `Login to EKS cluster "${clusterName}"`,
};

/** The ExecCredential that a kubeconfig's `tokenCommand: "eks-converge"` asks for. */
async function execCredential(run: Run<Args>): Promise<Values> {
  const { session } = await Aws.connect(run);
  const signed = await signEksToken(session, await session.login(), run.args.clusterName, run.runtime.clock.now());
  const status = { token: signed.token, expirationTimestamp: new Date(signed.expiresAt).toISOString() };
  return { apiVersion: "client.authentication.k8s.io/v1beta1", kind: "ExecCredential", status };
}

export const tokenCommand: Command = {
  operand: "clusterName",
  fields: flagsOf(tokenTask),
  async run(values, terminal) {
    // kubectl shows nothing while it waits for this, so the stall timeout is short.
    const credential = await runTask(tokenTask, terminal.hostFor(), { stallTimeout: "30s", ...values }, execCredential);
    return { json: credential, text: JSON.stringify(credential) };
  },
};
