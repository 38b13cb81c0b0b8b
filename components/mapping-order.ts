import * as pulumi from "@pulumi/pulumi";
import { usesAccessEntries } from "../provider/resources/aws-auth-mapping/schema";
import type { ChainArgs } from "./arguments";
import { isPlain } from "./inputs";

/**
 * Whether the mapping uses access entries, and so comes before `EksClusterReady`. It reads few arguments, because a
 * preview drops a `dependsOn` that is unknown, and `up --plan` then refuses the real one.
 */
export function mappingComesFirst(args: ChainArgs, mode: pulumi.Input<string | undefined>): pulumi.Output<boolean> {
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

/** Keeps only this field of each plain item, because the ARN beside it is often unknown in a preview. */
function withOnly<List>(field: string, list: List): List {
  if (!Array.isArray(list)) return list;
  return list.map((item) => (isPlain(item) ? { [field]: item?.[field] } : item)) as List;
}
