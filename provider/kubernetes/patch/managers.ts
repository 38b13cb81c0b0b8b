import { isRecord } from "../../core/values";
import type { KubeObject } from "../objects";
import { type FieldPath, isWholeItem, pathInWords } from "./path";

/** Names a field that was put back, and who holds it now. A removed field has no holder, so the latest writer stands. */
export function undoneBy({ metadata }: KubeObject, path: FieldPath): string {
  const others = (metadata.managedFields ?? [])
    .filter(({ manager, subresource }) => manager !== "eks-converge" && subresource !== "status")
    .toSorted((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
  const holder = others.find(({ fieldsV1 }) => holds(fieldsV1, path));
  const manager = JSON.stringify((holder ?? others[0])?.manager ?? "unknown");
  return `${pathInWords(path)} was changed back by ${holder ? "" : "another writer, probably "}the manager ${manager}`;
}

function holds(set: unknown, [step, ...rest]: FieldPath): boolean {
  if (step === undefined || isWholeItem(step) || !isRecord(set)) return set !== undefined;
  if (typeof step === "string") return holds(set[`f:${step}`], rest);
  return Object.entries(set).some(
    ([name, child]) =>
      name.startsWith("k:") && JSON.parse(name.slice(2))[step.key] === step.value && holds(child, rest),
  );
}
