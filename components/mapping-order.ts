import * as pulumi from "@pulumi/pulumi";
import { usesAccessEntries } from "../provider/resources/aws-auth-mapping/backend";
import type { ChainArgs } from "./arguments";

/**
 * Whether the mapping uses access entries, and so comes before the gate. It reads as little as it can, because a
 * preview drops a `dependsOn` that is unknown, and `up --plan` then refuses the real one.
 */
export function entriesComeFirst(args: ChainArgs, mode: pulumi.Input<string | undefined>): pulumi.Output<boolean> {
  return pulumi.output(args.backend).apply((backend = "auto") => {
    if (backend !== "auto") return pulumi.output(usesAccessEntries({ backend }, undefined));
    const lists = {
      roleMappings: withOnly("policies", args.roleMappings),
      userMappings: withOnly("policies", args.userMappings),
      nodeRoles: withOnly("type", args.nodeRoles),
    };
    return pulumi.all([mode, pulumi.output(lists)]).apply(([known, wanted]) => usesAccessEntries(wanted, known));
  });
}

/** The list with only this field in each plain item, since an ARN is often unknown in a preview. */
function withOnly<List>(field: string, list: List): List {
  if (!Array.isArray(list)) return list;
  const isPlain = (item: unknown): boolean => !pulumi.Output.isInstance(item) && !(item instanceof Promise);
  return list.map((item) => (isPlain(item) ? { [field]: item?.[field] } : item)) as List;
}
