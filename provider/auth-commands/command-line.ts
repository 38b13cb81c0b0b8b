import { shellWord } from "../core/text";

/** Formats a flag for a POSIX shell. Values come from the cluster, so any with a special character is quoted. */
export function flag(name: string, value: string): string {
  // Standing alone, a value that starts with a dash would be read as a flag.
  return `--${name}${value.startsWith("-") ? "=" : " "}${shellWord(value)}`;
}

/** The CLI splits a list at commas unless it is JSON, so it is JSON if an item has a comma or any unusual character. */
export function listFlag(name: string, values: readonly string[]): string {
  const plain = values.every((value) => /^(?!arn:)[\w:/@.-]+$/.test(value));
  return flag(name, plain ? values.join(",") : JSON.stringify(values));
}

/** What a printed command needs to act on the same cluster. */
export interface ClusterName {
  readonly name: string;
  readonly region: string;
  readonly account: string;
}

/** Whoever runs it has credentials of their own, which may reach a cluster of the same name in another account. */
export function authCommand(verb: string, { name, region, account }: ClusterName, ...flags: string[]): string {
  const place = [name, flag("region", region), flag("allowed-account-ids", account)];
  return ["eks-converge auth", verb, ...place, ...flags].join(" ");
}
