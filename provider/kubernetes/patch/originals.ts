import type { KubeObject } from "../objects";
import { fieldId, isClaimed, type Original, type OwnerRecord } from "./ledger";
import { ancestorsOf, type FieldPath, fieldAt, isSamePath, isWithin, itemNames } from "./path";
import { conditionOf, isItem, restore } from "./restore";
import { sideEffectsElsewhere, sideEffectsIn, type Write } from "./side-effects";
import { valueId } from "./value-id";

/** The originals that someone still has a use for. Holders and siblings last as long as the fields they came with. */
export function stillNeeded(
  originals: readonly Original[],
  owners: readonly OwnerRecord[],
  patched: readonly FieldPath[],
): Original[] {
  const claimed = originals.filter(({ path, role }) => role !== "holder" && isClaimed(owners, path));
  const fields = [...patched, ...claimed.map(({ path }) => path)];
  const holdsField = (holder: FieldPath): boolean =>
    fields.some((field) => field.length > holder.length && isWithin(field, holder));
  const isHolder = (path: FieldPath): boolean =>
    originals.some((each) => each.role === "holder" && isSamePath(each.path, path));

  return originals.filter((original) => {
    const { path, role, causes } = original;
    if (claimed.includes(original)) return true;
    if (causes) return owners.some((owner) => causes.some((id) => id in owner.fields));
    if (role !== "sibling") return role === "holder" && holdsField(path);
    const parent = path.slice(0, -1);
    return isHolder(parent) ? holdsField(parent) : fields.some((field) => isSamePath(field.slice(0, -1), parent));
  });
}

/**
 * Fields that go back to being absent from a holder in which the server fills in defaults. It may fill these in too, and
 * they must not then keep the holder alive: a probe with nothing but a timeout is invalid.
 */
export function leftToDefaults(kept: readonly Original[], restored: readonly FieldPath[]): Original[] {
  const hasDefaults = (parent: FieldPath): boolean =>
    kept.some(({ role, path }) => role === "holder" && isSamePath(path, parent)) &&
    kept.some(({ role, path }) => role === "sibling" && isSamePath(path.slice(0, -1), parent));
  return restored
    .filter((path) => hasDefaults(path.slice(0, -1)))
    .map((path) => ({ path: [...path], role: "sibling" }));
}

/**
 * Adds what `changing` held before the write. A field that is written again keeps its first earlier value, unless
 * someone else has set it since. What they set is then the value to go back to.
 */
export function withOriginals(
  known: readonly Original[],
  changing: readonly FieldPath[],
  write: Write,
  owners: readonly OwnerRecord[],
): Original[] {
  const { before, after } = write;
  const originals = withoutOutdated(known, changing, before);
  // Items that earlier writes removed still count for the order of their list.
  const pristine = restore(before, originals).object;
  const note = (path: FieldPath, role: Original["role"], causes?: string[]): void => {
    const written = role === "holder" ? undefined : valueId(fieldAt(after, path));
    const at = originals.findIndex((each) => isSamePath(each.path, path));
    const earlier = originals[at];
    if (!earlier) {
      const follows = itemsAhead(pristine, path);
      originals.push({ path: [...path], role, before: fieldAt(before, path), written, follows, causes });
    } else if (role === "field") originals[at] = { ...earlier, role, written, causes: undefined };
    else if (causes && earlier.causes) {
      originals[at] = { ...earlier, written, causes: [...new Set([...earlier.causes, ...causes])] };
    }
  };

  for (const path of changing) {
    const holders = ancestorsOf(path).filter((each) => !exists(before, each) && exists(after, each));
    note(path, "field");
    for (const holder of holders) note(holder, "holder");
    for (const parent of [...holders, path.slice(0, -1)]) {
      for (const sibling of sideEffectsIn(parent, write)) note(sibling, "sibling");
    }
  }
  for (const path of changing.length > 0 ? sideEffectsElsewhere(write) : []) {
    // A claimed field may hold a secret, and its owner answers for it.
    const claimed = [...ancestorsOf(path), path].some((each) => isClaimed(owners, each));
    const goesWithItem = originals.some(
      (each) => each.role === "holder" && isItem(each.path) && isWithin(path, each.path),
    );
    if (!claimed && !goesWithItem) note(path, "sibling", changing.map(fieldId));
  }
  return originals;
}

/** An item that was added for just one field becomes someone else's along with that field's value. */
function withoutOutdated(known: readonly Original[], changing: readonly FieldPath[], live: KubeObject): Original[] {
  const fields = known.filter(({ role }) => role === "field");
  const outdated = fields.filter(
    (each) => changing.some((path) => isSamePath(path, each.path)) && conditionOf(each, live) === "changed",
  );
  const isTheirItem = ({ role, path }: Original): boolean => {
    const inside = fields.filter((field) => isWithin(field.path, path));
    const [only] = inside;
    if (role !== "holder" || !isItem(path) || !only || inside.length > 1) return false;
    return outdated.includes(only) && exists(live, only.path);
  };
  const theirItems = known.filter(isTheirItem);
  return known.filter((each) => !outdated.includes(each) && !theirItems.some((item) => isWithin(each.path, item.path)));
}

function exists(object: KubeObject, path: FieldPath): boolean {
  return fieldAt(object, path) !== undefined;
}

function itemsAhead(object: KubeObject, path: FieldPath): Original["follows"] {
  const item = path.at(-1);
  if (typeof item !== "object") return undefined;
  const names = itemNames(fieldAt(object, path.slice(0, -1)), item.key);
  return names.includes(item.value) ? names.slice(0, names.indexOf(item.value)) : undefined;
}
