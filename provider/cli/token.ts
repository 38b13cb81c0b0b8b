import { z } from "zod";
import { awsArguments, clusterName } from "../aws/arguments";
import { Aws } from "../aws/connection";
import { signEksToken } from "../aws/token";
import { commonArguments } from "../core/arguments";
import type { Resource } from "../core/resource";
import { fieldsOf } from "../core/shape";
import { type Command, STATEFUL_ARGUMENTS } from "./command";
import { applyOnce } from "./stateless";

const args = z.strictObject({ clusterName, ...awsArguments, ...commonArguments });
const outputs = z.strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  status: z.strictObject({ token: z.string(), expirationTimestamp: z.string() }),
});

/** The ExecCredential that a kubeconfig's `tokenCommand: "eks-converge"` asks for. */
export const token: Resource<z.output<typeof args>, z.output<typeof outputs>> = {
  kind: "Token",
  description: "Prints a token for kubectl.",
  args,
  outputs,
  replaceOn: [],
  afterFailure: "No token was issued.",
  subject: ({ clusterName }) => `Login to EKS cluster "${clusterName}"`,
  observe: async () => undefined,
  plan: () => ({ changes: [] }),
  async apply(run) {
    const { session } = await Aws.connect(run);
    const signed = await signEksToken(session, await session.login(), run.args.clusterName, run.runtime.clock.now());
    const status = { token: signed.token, expirationTimestamp: new Date(signed.expiresAt).toISOString() };
    return { outputs: { apiVersion: "client.authentication.k8s.io/v1beta1", kind: "ExecCredential", status } };
  },
  destroy: async () => {},
};

export const tokenCommand: Command = {
  operand: "clusterName",
  fields: fieldsOf(args).filter(({ name }) => !STATEFUL_ARGUMENTS.includes(name)),
  async run(values, terminal) {
    // kubectl is waiting, and shows nothing meanwhile.
    const credential = await applyOnce(token, terminal.hostFor(), { stallTimeout: "30s", ...values });
    return { json: credential, text: JSON.stringify(credential) };
  },
};
