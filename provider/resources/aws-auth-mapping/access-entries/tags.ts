import { z } from "zod";
import type { Claim, Claimant } from "../../../core/claims";
import { UserError } from "../../../core/errors";
import { readRecord } from "../../../core/record";
import { digest } from "../../../core/values";

/** Tags have no conditional write, so each claim has a tag of its own, and one owner cannot overwrite another's. */
const OWNER_TAG = "eks-converge/owner/";
const ORIGIN_TAG = "eks-converge/origin/";
const LONGEST_VALUE = 256;
const LONGEST_NAME = 200;
/** A tag's value may hold letters, digits, spaces and `+-=._:/@`. Here a space separates and `=` escapes. */
const UNSAFE = /[^\w+.:/@-]/g;
export const MOST_TAGS = 50;

export type Tags = Readonly<Record<string, string>>;

export interface OwnerTag extends Pick<Claim, "owner" | "instance"> {
  readonly key: string;
  /** `contentOf` what the owner declared. */
  readonly content: string;
}

const originSchema = z.looseObject({
  version: z.literal(1),
  /** Whether the entry was made here, found as it is, or overwritten, with what it held. */
  entry: z.union([
    z.enum(["made", "found"]),
    z.looseObject({ username: z.string().optional(), groups: z.array(z.string()) }),
  ]),
  /** The policies that were associated here, each with its earlier scope, or `null` if it had none. */
  policies: z.record(z.string(), z.array(z.string()).nullable()),
  /** Other policies that an adopted entry came with, which go when it does. */
  adopted: z.array(z.string()).optional(),
});

/** What to undo when the last owner lets go. */
export type Origin = z.output<typeof originSchema>;

/** The name that an owner goes by on an entry: its own if a tag can hold it, or else a digest and its telling end. */
export function tagName(owner: string): string {
  if (escaped(owner).length <= LONGEST_NAME) return owner;
  return `${digest(owner)}...${owner.slice(-120).replace(UNSAFE, "_")}`;
}

function ownerKey(owner: string): string {
  return OWNER_TAG + digest(owner);
}

/** `taken` are the keys of the claims that stay. If another instance has the owner's key, this one's adds its id. */
export function ownerTag({ owner, instance, value }: Claim, taken: readonly string[]): Tags {
  const key = taken.includes(ownerKey(owner)) ? `${ownerKey(owner)}/${instance}` : ownerKey(owner);
  return { [key]: `v1 ${instance} ${value} ${escaped(tagName(owner))}` };
}

/** Further fields are ignored, so that a later release can add some without a new version. */
export function ownersIn(tags: Tags): OwnerTag[] {
  return Object.entries(tags)
    .filter(([key]) => key.startsWith(OWNER_TAG))
    .map(([key, value]) => {
      const [version, instance, content, name] = value.split(" ");
      if (version !== "v1" || !instance || !content || !name) {
        throw new UserError(`the tag ${key} is damaged, or from a newer eks-converge. Upgrade, or remove it.`);
      }
      const owner = name.replace(/=([0-9a-f]{4})/g, (_, code: string) =>
        String.fromCharCode(Number.parseInt(code, 16)),
      );
      return { key, owner, instance, content };
    });
}

/** For finding an owner's entries among everyone's, without failing on a tag that is somebody else's business. */
export function mayBelongTo(tags: Tags, { owner, instance }: Claimant): boolean {
  const isInstance = (value: string): boolean => instance !== undefined && value.split(" ")[1] === instance;
  return Object.entries(tags).some(
    ([key, value]) => key.startsWith(OWNER_TAG) && (key.startsWith(ownerKey(owner)) || isInstance(value)),
  );
}

export function originIn(tags: Tags): Origin | undefined {
  // The text ends in a full stop, which base64 lacks, so a part that a longer text left behind is never read.
  const [text] = originKeys(tags)
    .map((key) => tags[key])
    .join("")
    .split(".");
  if (!text) return undefined;
  return readRecord(
    Buffer.from(text, "base64").toString(),
    originSchema,
    `the tag ${ORIGIN_TAG}0`,
    "Remove the entry's eks-converge tags.",
  );
}

export function originKeys(tags: Tags): string[] {
  return Object.keys(tags)
    .filter((key) => key.startsWith(ORIGIN_TAG))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

export function originTags(origin: Origin): Tags {
  const parts =
    `${Buffer.from(JSON.stringify(origin)).toString("base64")}.`.match(new RegExp(`.{1,${LONGEST_VALUE}}`, "g")) ?? [];
  return Object.fromEntries(parts.map((part, at) => [ORIGIN_TAG + at, part]));
}

function escaped(text: string): string {
  return text.replace(UNSAFE, (unit) => `=${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
