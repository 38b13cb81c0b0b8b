import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { mock } from "node:test";
import { DeniedError } from "../../../provider/core/errors";
import { fromOutputs } from "../../../provider/pulumi/stored";
import { resources } from "../../../provider/resources";

const ROOT = join(__dirname, "../../fixtures/formats");

export function openSet(set: string) {
  const storedText = (name: string): string => readFileSync(join(ROOT, set, name), "utf8");
  /** Secrets are in the clear, as the engine hands them to a dynamic provider. */
  const pulumiResources = (): any[] =>
    JSON.parse(storedText("pulumi-state.json"), (_, value) => (value?.plaintext ? JSON.parse(value.plaintext) : value));
  const pulumiResource = (name: string): any => pulumiResources().find(({ urn }) => urn.endsWith(`::${name}`));
  return {
    set,
    storedText,
    stored: (name: string): any => JSON.parse(storedText(`${name}.json`)),
    pulumiResources,
    pulumiResource,
    stateOf: (name: string): any => fromOutputs(pulumiResource(name).outputs).state,
  };
}

/** Version 1 with the optional fields and the resources that its first release lacked. */
export const V1_1 = openSet("v1.1");
/** Oldest first. */
export const SETS = [openSet("v1"), V1_1];
/** The states of the resources that the latest set lacks, in a folder for each capture. */
export const ADDED = globSync("*/*/pulumi-state.json", { cwd: ROOT }).map((file) => openSet(dirname(file)));

/** Gives a function that saves fixtures in a set. It never overwrites: a fixture stands for what users have stored. */
export function saveTo(set: string) {
  mkdirSync(join(ROOT, set), { recursive: true });
  return (name: string, value: unknown): void => {
    const text = typeof value === "string" ? value : `${JSON.stringify(value, undefined, 2)}\n`;
    writeFileSync(join(ROOT, set, name), text, { flag: "wx" });
  };
}

export type Save = ReturnType<typeof saveTo>;

/** The same JSON text, as a release with a later format would mark it. */
export const asVersion2 = (json: string): string => JSON.stringify({ ...JSON.parse(json), version: 2 });
export const NEWER = /newer eks-converge.*Upgrade/i;

/** With nothing to observe, a diff is decided by what was stored alone. */
export function observeNothing(): void {
  for (const resource of resources) {
    mock.method(resource, "observe", () => Promise.reject(new DeniedError("there is no cloud here")));
    if (resource.unfinishedWork) mock.method(resource as Required<typeof resource>, "unfinishedWork", async () => {});
  }
}
