import { principalKey } from "../aws/arn";
import type { Values } from "../core/values";
import { type Args, LISTS } from "../resources/aws-auth-mapping/schema";
import { STATEFUL_ARGUMENTS } from "./command";

/** The same for every spelling of a principal, so that adding it again changes it. Clusters store it. */
function ownerFor(principal: string): string {
  return `cli:${principalKey(principal)}`;
}

/** One mapping's inputs for each principal, so that none is removed by a later run that leaves it out. */
export function splitByPrincipal(args: Args): Values[] {
  const items = LISTS.flatMap((list) =>
    args[list].map((item) => {
      const principal = typeof item === "string" ? item : "userArn" in item ? item.userArn : item.roleArn;
      return { list, item, owner: ownerFor(principal) };
    }),
  );
  // These have no flags, and their parsed defaults would let a refused --dry-run exit with 0.
  const flags = Object.fromEntries(Object.entries(args).filter(([name]) => !STATEFUL_ARGUMENTS.includes(name)));
  return [...Map.groupBy(items, ({ owner }) => owner)].map(([owner, own]) => {
    const lists = LISTS.map((name) => [name, own.filter(({ list }) => list === name).map(({ item }) => item)]);
    return { ...flags, ...Object.fromEntries(lists), owner };
  });
}
