/** What Pulumi's SDK does not offer for Outputs that a preview may not know. */
import * as pulumi from "@pulumi/pulumi";
import { isRecord, mapValues } from "../core/values";

/** False in a preview that does not know the value. `apply` is then never called, so it cannot tell. */
export function isKnown(output: pulumi.Output<unknown>): Promise<boolean> {
  return (output as unknown as { readonly isKnown: Promise<boolean> }).isKnown;
}

/** The value of every Output in it, without their dependencies. What a preview does not know is `pulumi.unknown`. */
export async function settled(value: unknown): Promise<unknown> {
  const known = await value;
  if (pulumi.Output.isInstance(known)) {
    const raw = await (known as unknown as { promise(withUnknowns: true): Promise<unknown> }).promise(true);
    return (await isKnown(known)) || pulumi.containsUnknowns(raw) ? settled(raw) : pulumi.unknown;
  }
  if (Array.isArray(known)) return Promise.all(known.map(settled));
  if (!isRecord(known) || pulumi.isUnknown(known) || pulumi.Resource.isInstance(known)) return known;
  return Object.fromEntries(
    await Promise.all(Object.entries(known).map(async ([key, item]) => [key, await settled(item)])),
  );
}

/** The same value, as secret and as unknown as it was, but with no dependency on the resources that it came from. */
export function detached<T>(value: T): T {
  if (value instanceof Promise || pulumi.Output.isInstance(value)) {
    const output = pulumi.output(value as unknown);
    const copy = Promise.all([settled(output), pulumi.isSecret(output)]);
    return pulumi.output(copy.then(([plain, isSecret]) => (isSecret ? pulumi.secret(plain) : plain))) as T;
  }
  if (Array.isArray(value)) return value.map(detached) as T;
  if (!isRecord(value) || pulumi.isUnknown(value)) return value;
  return mapValues(value, detached) as T;
}

/**
 * A resource's output, or `expected` in a preview that does not know it. Either way it depends on that resource alone,
 * because `pulumi up --plan` refuses other dependencies than the preview had.
 */
export function orInPreview<T>(
  resource: pulumi.Resource,
  output: pulumi.Output<T>,
  expected: unknown,
): pulumi.Output<T> {
  if (!pulumi.runtime.isDryRun()) return output;
  return resource.urn.apply(async () => ((await isKnown(output)) ? output : detached(expected))) as pulumi.Output<T>;
}
