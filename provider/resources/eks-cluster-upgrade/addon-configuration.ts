import type { ErrorObject, SchemaObject } from "ajv";
import type { Aws } from "../../aws/connection";
import { isRefusedByAws } from "../../aws/errors";
import { quotedAws } from "../../causes/commands";
import type { Findings } from "../../core/plan";
import { listOfFew } from "../../core/text";
import { parseJson } from "../../core/values";
import { argument, flag } from "../../core/wording";
import { configurationSchemaOf } from "./catalogue";
import type { Inventory } from "./inventory";
import { isWrite, type Move } from "./step";

/**
 * An add-on keeps its configuration values, and EKS refuses an update to a release whose schema they do not fit. So
 * they are checked against each release on the way, up to the first that does not take them.
 */
export function checkConfigurations(aws: Aws, { addons }: Inventory, moves: readonly Move[]): Promise<Findings[]> {
  const updates = moves.filter(isWrite).filter(({ kind, from, to }) => kind === "add-on" && from !== to);
  return Promise.all(
    addons.map(async ({ name, configurationValues: values }): Promise<Findings> => {
      const warnings: string[] = [];
      for (const { to } of values?.trim() ? updates.filter((update) => update.name === name) : []) {
        const unchecked = `The configuration values of add-on ${name} could not be checked`;
        try {
          const misfits = misfitsOf(values ?? "", await configurationSchemaOf(aws, name, to));
          if (misfits?.length) return { refusals: [{ message: misfitsInWords(aws, name, to, misfits) }], warnings };
          if (!misfits) warnings.push(`${unchecked} against the schema of ${to}, which is not understood.`);
        } catch (error) {
          if (!isRefusedByAws(error)) throw error;
          return { refusals: [], warnings: [`${unchecked}: ${error.message}`] };
        }
      }
      return { refusals: [], warnings };
    }),
  );
}

/** Says where the values break the schema, without quoting any of them. `undefined` if either cannot be read. */
export function misfitsOf(values: string, schemaText: string): string[] | undefined {
  if (schemaText === "") return [];
  const { parse } = require("yaml") as typeof import("yaml");
  // EKS's schemas are in drafts 6 to 2020-12. Only the last needs a validator of its own.
  const isLatestDraft = /"\$schema"\s*:\s*"[^"]*2020-12/.test(schemaText);
  const Ajv = isLatestDraft
    ? (require("ajv/dist/2020") as typeof import("ajv/dist/2020")).Ajv2020
    : (require("ajv/dist/2019") as typeof import("ajv/dist/2019")).Ajv2019;
  // The schemas are other people's, with keywords, formats and patterns that a strict validator would not compile.
  const lenient = { strict: false, meta: false, validateSchema: false, validateFormats: false };
  try {
    // Without Unicode mode, a pattern that names a class such as \p{L} would refuse what it means to allow.
    const unicodeRegExp = schemaText.includes("\\p{");
    const validate = new Ajv({ ...lenient, unicodeRegExp, allErrors: true, logger: false }).compile(
      JSON.parse(schemaText) as SchemaObject,
    );
    validate(parseJson(values) ?? parse(values, { logLevel: "error", uniqueKeys: false }) ?? {});
    return [...new Set((validate.errors ?? []).map(errorInWords))];
  } catch {
    return undefined;
  }
}

function errorInWords({ instancePath, params, message }: ErrorObject): string {
  const extra: string | undefined = params.additionalProperty ?? params.unevaluatedProperty;
  const path = [...instancePath.split("/").slice(1), ...(extra === undefined ? [] : [extra])].join(".");
  return `${path || "the whole"} ${extra === undefined ? message : "is no longer a setting"}`;
}

function misfitsInWords({ session }: Aws, name: string, version: string, misfits: readonly string[]): string {
  const release = [flag("addonName", name), flag("addonVersion", version)];
  return (
    `the configuration values of add-on ${name} do not fit ${version}: ${listOfFew(misfits, 5)}. Change them in an ` +
    `earlier run, or pin a release that takes them in ${argument("addons")}. For the schema, run ` +
    `${quotedAws(session.identity, "eks describe-addon-configuration", ...release)}.`
  );
}
