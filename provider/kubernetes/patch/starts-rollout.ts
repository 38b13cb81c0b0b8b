import type { KubeObject } from "../objects";
import { hasRollout, isJob } from "../rollout-status";
import { type FieldPath, isWithin } from "./path";

const ROLLING_FIELDS = ["template", "replicas", "paused", "updateStrategy", "ordinals"];

/** Whether a change to this field makes the object's controller replace, add or remove pods. */
export function startsRollout(object: KubeObject, path: FieldPath): boolean {
  const overlaps = (name: string): boolean => isWithin(path, ["spec", name]) || isWithin(["spec", name], path);
  return hasRollout(object) && !isJob(object) && ROLLING_FIELDS.some(overlaps);
}
