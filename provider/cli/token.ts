import { withExternalIdValues } from "../aws/commands";
import { issueToken, tokenTask } from "../cluster/token";
import { type Command, flagsOf } from "./command";

/** Prints the ExecCredential that a kubeconfig's `tokenCommand: "eks-converge"` asks for. */
export const tokenCommand: Command = {
  operand: "clusterName",
  fields: flagsOf(tokenTask),
  async run(values, terminal) {
    const { assumeRoles } = values;
    const roles = Array.isArray(assumeRoles) && { assumeRoles: withExternalIdValues(assumeRoles, process.env) };
    const status = await issueToken(terminal.hostFor(), { ...values, ...roles });
    const credential = { apiVersion: "client.authentication.k8s.io/v1beta1", kind: "ExecCredential", status };
    return { json: credential, text: JSON.stringify(credential) };
  },
};
