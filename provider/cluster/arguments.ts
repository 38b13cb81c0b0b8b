import { z } from "zod";
import { type CommonArgs, duration, text } from "../core/arguments";
import { parseDuration } from "../core/duration";
import { type ArgumentProblem, problemIf } from "../core/errors";
import type { Rule } from "../core/resource";
import { isRecord, type Path, UNKNOWN } from "../core/values";
import { quotedArgument } from "../core/wording";
import { pathProblem } from "../kubernetes/json-path";
import { isSecretKind } from "../kubernetes/objects";
import { hasRollout } from "../kubernetes/rollout-status";
import { target } from "./target";

/** For a resource whose destroy must also run before its cluster is replaced. List it in `replaceOnNewValue`. */
export const clusterIdentifier = text
  .optional()
  .describe("A value that changes when the cluster is re-created. A new value replaces this resource.");

export const readinessArguments = {
  stableFor: duration.default("3s").describe("How long every probe of the endpoint must succeed."),
  checkEndpoint: z
    .boolean()
    .default(true)
    .describe("Probe the endpoint. Turn it off on a runner with no route to it, to rely on EKS's status alone."),
};

export const windowFitsTimeout: Rule<CommonArgs & { readonly stableFor: string; readonly checkEndpoint?: boolean }> = {
  reads: ["stableFor", "timeout"],
  onlyForApply: true,
  check({ stableFor, timeout, checkEndpoint }) {
    const isTooShort = checkEndpoint !== false && timeout && parseDuration(timeout) <= parseDuration(stableFor);
    const message = `must be longer than ${quotedArgument("stableFor")}, or the wait can never succeed`;
    return problemIf(isTooShort, "timeout", message);
  },
};

/** The arguments that name an object and say when it is ready. */
export const rolloutArguments = {
  target: target.describe(
    "The Deployment, StatefulSet, DaemonSet or Job to wait for. With `condition`, it can be any object.",
  ),
  condition: z
    .string()
    .regex(/^[^=\s]+(=[^=\s]+)?$/, 'must be a condition such as "Ready" or "Degraded=False"')
    .optional()
    .describe('Wait for this status condition instead, such as "Ready" or "Degraded=False".'),
};

export function conditionProblems(
  { target, condition }: z.output<z.ZodObject<typeof rolloutArguments>>,
  path: string,
  unless = "",
): ArgumentProblem[] {
  if (condition || hasRollout(target)) return [];
  const because = (kind: string): string =>
    `is required${unless}, since ${kind} is not a Deployment, StatefulSet, DaemonSet or Job`;
  return [{ path, message: because(`${target.apiVersion} ${target.kind}`), unquoted: because("the target") }];
}

export const jsonPath = text.superRefine((path, context) => {
  const message = path === "" || path === UNKNOWN ? undefined : pathProblem(path);
  if (message) context.addIssue({ code: "custom", message });
});

export const fieldTests = z.array(
  z
    .strictObject({
      path: jsonPath.describe('A JSONPath, such as ".status.phase".'),
      equals: z
        .union([z.string(), z.number(), z.boolean()], "must be a string, a number or a boolean")
        .optional()
        .describe("The value that the field must have, compared as text. Without it, the field must not be empty."),
    })
    .meta({ title: "FieldTest" }),
);

/** What a Secret is compared with is as secret as the Secret. The tests are at `within`, and are not validated yet. */
export function secretComparisons(target: unknown, tests: unknown, within: Path): Path[] {
  if (!isSecretKind(target) || !Array.isArray(tests)) return [];
  return tests.flatMap((test, at) => (isRecord(test) && test.equals != null ? [[...within, at, "equals"]] : []));
}
