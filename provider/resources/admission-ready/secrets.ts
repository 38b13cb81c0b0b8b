import { leaves, type Values, valueAt } from "../../core/values";
import { isSecretKind } from "../../kubernetes/objects";
import type { AdmissionRun } from "./schema";

/** The arguments that hold the manifest of a Secret. The inputs may be invalid, or have unknowns in them. */
export function secretArguments({ accepts, rejects }: Values): string[] {
  return [
    ...(Array.isArray(accepts) && accepts.some((item) => isSecretKind(valueAt(item, ["manifest"]))) ? ["accepts"] : []),
    ...(Array.isArray(rejects) && rejects.some(isSecretKind) ? ["rejects"] : []),
  ];
}

/** A denial or a schema error may quote a Secret's data, encoded or not, whether or not the user has marked it. */
export function hideSecretData({ args, secrets }: AdmissionRun): void {
  for (const { data, stringData } of [...args.accepts.map(({ manifest }) => manifest), ...args.rejects].filter(
    isSecretKind,
  )) {
    const decoded = [...leaves(data ?? {})].map(([, value]) => Buffer.from(String(value), "base64").toString());
    secrets.add([data, stringData, decoded]);
  }
}
