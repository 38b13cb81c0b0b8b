import { z } from "zod";
import { argumentsWith } from "../../aws/arguments";
import { accessArguments, accessOutputs } from "../../cluster/access";
import { patchDocument, target } from "../../cluster/target";
import { ownershipArguments } from "../../core/arguments";
import { problemIf } from "../../core/errors";
import type { Rule } from "../../core/resource";
import { leaves, valueAt } from "../../core/values";
import { argument } from "../../core/wording";
import { isBuiltIn } from "../../kubernetes/discovery";
import { isSecretKind } from "../../kubernetes/objects";
import { LEDGER_ANNOTATION } from "../../kubernetes/patch/ledger";

export const args = argumentsWith({
  ...accessArguments,
  target: target.describe("The object to patch. It is not created by this resource."),
  patch: patchDocument.describe("The fields to set. `null` removes a field."),
  type: z
    .enum(["strategic", "merge"])
    .optional()
    .describe("The patch type. Defaults to `strategic` for built-in kinds, and to `merge` (RFC 7386) for the rest."),
  ifMissing: z
    .enum(["wait", "skip"])
    .default("wait")
    .describe("Whether to wait for the object if it does not exist, or skip the patch."),
  waitForRollout: z
    .boolean()
    .default(true)
    .describe("Wait for the rollout that the patch starts in a Deployment, StatefulSet or DaemonSet."),
  restoreOnDelete: z
    .boolean()
    .default(true)
    .describe("Restore the earlier values on destroy, and when a field is removed from the patch."),
  atomicLists: z
    .enum(["replace", "add"])
    .default("replace")
    .describe(
      "How to patch a list that Kubernetes replaces whole, such as tolerations. `add` keeps its items and adds the missing ones.",
    ),
  ...ownershipArguments,
});

export const outputs = z.strictObject({
  ...accessOutputs,
  applied: z.boolean().describe(`False if the object was missing and \`${argument("ifMissing")}\` is "skip".`),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

export function defaultType(target: Args["target"]): "strategic" | "merge" {
  return isBuiltIn(target) ? "strategic" : "merge";
}

const KEEPS_SECRETS = "must be false for a Secret or secret values, since restoring keeps values in an annotation";

export const patchRules: readonly Rule<Args>[] = [
  {
    reads: ["target", "restoreOnDelete"],
    check: ({ target, restoreOnDelete }, isSecret) =>
      problemIf(restoreOnDelete && (isSecretKind(target) || isSecret("patch")), "restoreOnDelete", KEEPS_SECRETS),
  },
  {
    reads: ["target", "type"],
    check: ({ target, type }) =>
      problemIf(type === "strategic" && !isBuiltIn(target), "type", 'must be "merge" for a custom resource'),
  },
  {
    reads: ["patch"],
    check({ patch }) {
      const at = (...path: string[]): unknown => valueAt(patch, path);
      const dropsAnnotations = [at("metadata"), at("metadata", "annotations")].includes(null);
      const replaces = [at("$patch"), at("metadata", "$patch"), at("metadata", "annotations", "$patch")].some(Boolean);
      const touches = dropsAnnotations || replaces || at("metadata", "annotations", LEDGER_ANNOTATION) !== undefined;
      const reorders = [...leaves(patch)].some(([path]) =>
        path.some((key) => `${key}`.startsWith("$setElementOrder/")),
      );
      return [
        problemIf(touches, "patch", `must leave the annotation ${LEDGER_ANNOTATION} alone. Remove annotations by name`),
        problemIf(reorders, "patch", 'cannot reorder a list with $setElementOrder. Give the list with type "merge"'),
        problemIf(at("status") !== undefined, "patch.status", "cannot be patched: a controller writes it"),
        problemIf(
          at("metadata", "resourceVersion") !== undefined,
          "patch.metadata.resourceVersion",
          "must be left out",
        ),
      ].flat();
    },
  },
];
