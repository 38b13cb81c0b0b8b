import * as pulumi from "@pulumi/pulumi";
import { isRecord } from "../provider/core/values";

/** Whether the value can be read at once, which an Output or a promise cannot. */
export function isPlain<T>(value: pulumi.Input<T>): value is T {
  return !pulumi.Output.isInstance(value) && !(value instanceof Promise);
}

/**
 * Like `apply`, but it calls `use` at once for a plain value. An object that merely holds an unknown Output counts as
 * plain, so a preview still shows its other fields and the resources that `use` creates.
 */
export function whenKnown<T, Result>(
  value: pulumi.Input<T>,
  use: (known: T) => pulumi.Input<Result>,
): pulumi.Input<Result> {
  return isPlain(value)
    ? use(value)
    : (pulumi.output(value).apply((known) => use(known as T)) as pulumi.Output<Result>);
}

/** The default also applies to an Output that resolves to `undefined`. */
export function withDefault<T>(value: pulumi.Input<T | undefined>, fallback: pulumi.Input<T>): pulumi.Input<T> {
  return whenKnown<T | undefined, T>(value, (known) => known ?? fallback);
}

/** One list for `dependsOn`, from lists of which some may exist only once an Output has resolved. */
export function allResources(...lists: pulumi.Input<pulumi.Resource[]>[]): pulumi.Input<pulumi.Resource[]> {
  return lists.reduce((all, list) =>
    whenKnown(all, (earlier: pulumi.Resource[]) => whenKnown(list, (more: pulumi.Resource[]) => [...earlier, ...more])),
  );
}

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

/** The Output's value, or `expected` in a preview that does not know it. */
export function orInPreview<T>(output: pulumi.Output<T>, expected: pulumi.Input<T>): pulumi.Input<T> {
  return pulumi.output(isKnown(output)).apply((known) => (known ? output : expected)) as pulumi.Output<T>;
}

/** An error for a user's problem that is found after the constructor. Pulumi would otherwise print its stack. */
export function lateError(component: string, message: string): Error {
  const error = new pulumi.RunError(`EksCluster "${component}": ${message}`);
  return Object.assign(error, { stack: error.message });
}
