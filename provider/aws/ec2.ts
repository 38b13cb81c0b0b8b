import type { EC2 } from "@aws-sdk/client-ec2";
import type { AwsService } from "./service";

export const ec2: AwsService<EC2> = {
  prefix: "ec2",
  create: (config) => new (require("@aws-sdk/client-ec2") as typeof import("@aws-sdk/client-ec2")).EC2(config),
};

/** A filter value that matches only this text. */
export function literalFilterValue(text: string): string {
  return text.replace(/[\\*?]/g, "\\$&");
}
