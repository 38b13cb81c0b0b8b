import { randomBytes } from "node:crypto";
import type { Sandbox } from "../sandbox";

/** Registers a Node whose instance runs as `roleArn`, or whose instance EC2 does not know. Resolves to its removal. */
export async function addEc2Node(
  { aws, kubernetes: { admin } }: Pick<Sandbox, "aws" | "kubernetes">,
  roleArn: string | undefined,
  labels: Record<string, string> = {},
): Promise<() => Promise<unknown>> {
  const name = `i-${randomBytes(8).toString("hex")}`;
  if (roleArn) {
    aws.iam.instanceProfiles.set(name, roleArn);
    const profileArn = roleArn.replace(/:role\/.*/, `:instance-profile/nodes/${name}`);
    aws.network.addInstance(aws.network.addSubnet(aws.network.addVpc()), { id: name, profileArn });
  }
  const spec = { providerID: `aws:///${aws.region}a/${name}` };
  await admin.request("POST", "/api/v1/nodes", { metadata: { name, labels }, spec });
  return () => admin.request("DELETE", `/api/v1/nodes/${name}`);
}
