import { UserError } from "../core/errors";
import type { ListKey } from "./types";

/** Text that the authenticator rejects, or might read otherwise than we do. */
export class Refusal extends Error {
  constructor(
    readonly offset: number,
    reason: string,
  ) {
    super(reason);
  }
}

export function refusedAt(key: ListKey, line: number, reason: string): UserError {
  return new UserError(
    `${key} in aws-auth, line ${line}: ${reason}. The key was left alone. ` +
      "Correct it with `kubectl edit -n kube-system configmap/aws-auth`, then run again.",
  );
}
