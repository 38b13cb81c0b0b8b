import { isUtf8 } from "node:buffer";
import { listOfFew } from "../../core/text";
import { isRecord, mapValues, type Path, valueAt } from "../../core/values";
import { locationInWords, type Match, nearestParent, select } from "../json-path";
import { isSecretKind, type KubeObject } from "../objects";
import { isStale, reasonOf } from "../verdict";

const MAX_ITEMS_SHOWN = 20;
const MAX_TEXT_SHOWN = 100;
const MAX_SUMMARY = 600;

/** One version of an object, as paths see it and as messages may describe it. No description holds a Secret's value. */
export class Reading {
  readonly isSecret: boolean;
  private readonly document: object;
  /** The keys of a Secret whose bytes are not text. They stay in base64. */
  private readonly binaryKeys: string[] = [];

  constructor(readonly object: KubeObject) {
    this.isSecret = isSecretKind(object);
    const data = valueAt(object, ["data"]);
    this.document = this.isSecret && isRecord(data) ? { ...object, data: this.decoded(data) } : object;
  }

  select(path: string): Match[] {
    return select(path, this.document);
  }

  isStale({ location }: Match): boolean {
    return isStale(this.object, location);
  }

  /** The key of the Secret that the match is or holds, if that key's bytes are not text. */
  binaryKeyIn({ location: [field = "data", key] }: Match): string | undefined {
    return field === "data" ? this.binaryKeys.find((each) => each === (key ?? each)) : undefined;
  }

  /** Such as `is "False" (Pending: waiting for the issuer)`. */
  describe({ location, value }: Match): string {
    if (isEmpty(value)) return "is empty";
    return this.isSecret ? "has a value that is not shown" : `is ${summaryOf(value)}${this.explanationAt(location)}`;
  }

  /** For a path that matches nothing: what the object does have there. */
  describeNearest(path: string): string {
    const parent = nearestParent(path, this.document);
    if (this.isStale(parent)) return "matches nothing, and the controller has not seen the latest change";
    const { location, value } = parent;
    const keysOnly = isRecord(value) && !isEmpty(value) && (this.isSecret || location.length === 0);
    const has = keysOnly ? `has the keys ${listOfFew(Object.keys(value), MAX_ITEMS_SHOWN)}` : this.describe(parent);
    return `matches nothing; ${locationInWords(location) || "the object"} ${has}`;
  }

  /** The reason and the message that stand beside a field of the status, or else beside the nearest of its parents. */
  explanationAt(location: Path): string {
    if (location[0] !== "status") return "";
    const parents = location.map((_, up) => valueAt(this.object, location.slice(0, location.length - up)));
    return parents.filter(isRecord).map(reasonOf).find(Boolean) ?? "";
  }

  private decoded(data: Record<string, unknown>): Record<string, unknown> {
    return mapValues(data, (encoded, key) => {
      const bytes = Buffer.from(String(encoded ?? ""), "base64");
      if (isUtf8(bytes)) return bytes.toString();
      this.binaryKeys.push(key);
      return encoded;
    });
  }
}

/** `false` and 0 are values like any other. */
export function isEmpty(value: unknown): boolean {
  return value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}

/** A string as it is, and anything else as JSON. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** A value on one line of bounded length. It shows an object's own fields, and a list's items with theirs. */
export function summaryOf(value: unknown): string {
  const few = (items: string[]): string => shortened(listOfFew(items, MAX_ITEMS_SHOWN), MAX_SUMMARY);
  if (Array.isArray(value)) return `[${few(value.map(itemSummaryOf))}]`;
  if (!isRecord(value)) return JSON.stringify(typeof value === "string" ? shortened(value, MAX_TEXT_SHOWN) : value);
  return `{${few(Object.entries(value).map(([key, field]) => `${key}: ${fieldSummaryOf(field)}`))}}`;
}

function itemSummaryOf(item: unknown): string {
  if (!isRecord(item)) return fieldSummaryOf(item);
  const isCondition = typeof item.type === "string" && typeof item.status === "string";
  return isCondition ? `${item.type}=${item.status}` : summaryOf(item);
}

function fieldSummaryOf(value: unknown): string {
  if (typeof value !== "object" || isEmpty(value)) return summaryOf(value);
  return Array.isArray(value) ? "[…]" : "{…}";
}

function shortened(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit)}…` : text;
}
