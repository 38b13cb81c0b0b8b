import type { Filter } from "@aws-sdk/client-ec2";
import { AwsError } from "./service";

type Tagged = { tags: Record<string, string> };
export type Fields<Item> = Record<string, (item: Item) => string[]>;

/** Case-sensitive and whole-string. `*` is any text, `?` is zero or one character, and a backslash escapes. */
function matcher(values: string[]): (text: string) => boolean {
  const literal = (character: string) => `\\u{${character.codePointAt(0)!.toString(16)}}`;
  const sources = values.map((value) =>
    value.replace(/\\(.)|./gsu, (token, escaped?: string) =>
      token === "*" ? ".*" : token === "?" ? ".?" : literal(escaped ?? token),
    ),
  );
  const pattern = new RegExp(`^(?:${sources.join("|")})$`, "su");
  return (text) => pattern.test(text);
}

/** Filters are ANDed, and the values of one are ORed. */
export function compileFilters<Item extends Tagged>(filters: Filter[], fields: Fields<Item>): (item: Item) => boolean {
  const values = filters.flatMap(({ Values = [] }) => Values);
  if (filters.length > 50 || values.length > 200) {
    throw new AwsError(400, "FilterLimitExceeded", "A call may specify at most 50 filters and 200 filter values");
  }
  if (values.some(({ length }) => length > 255)) {
    throw new AwsError(400, "FilterLimitExceeded", "The maximum length for a filter value is 255 characters");
  }
  const known: Fields<Item> = { ...fields, "tag-key": ({ tags }) => Object.keys(tags) };
  const tests = filters.map(({ Name = "", Values = [] }) => {
    const key = Name.slice("tag:".length);
    const tag = ({ tags }: Item) => (Object.hasOwn(tags, key) ? [tags[key]!] : []);
    const read = Name.startsWith("tag:") ? tag : known[Name];
    if (!read) throw new AwsError(400, "InvalidParameterValue", `The filter '${Name}' is invalid`);
    const matches = matcher(Values);
    // A filter without values is ignored, and so selects everything.
    return (item: Item) => Values.length === 0 || read(item).some(matches);
  });
  return (item) => tests.every((test) => test(item));
}
