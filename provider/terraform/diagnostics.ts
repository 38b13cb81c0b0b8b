import { ArgumentError, messageOf } from "../core/errors";
import { type Field, objectOf, type Shape } from "../core/shape";
import { printable } from "../core/text";
import { type Diagnostic, ERROR, WARNING } from "./protocol";
import { snakeCase } from "./values";

/**
 * An error names its attribute only in words. Given an attribute's path, Terraform would quote its source lines, and
 * with them any secret that is written there.
 */
export function errorsOf(error: unknown, fields: readonly Field[]): Diagnostic[] {
  if (error instanceof ArgumentError) {
    return error.problems.map(({ path, message }) => ({
      severity: ERROR,
      summary: "Invalid argument",
      detail: forTerraform(`${path} ${message}`, fields).trim(),
    }));
  }
  // A resource's errors begin with the object's name and a colon.
  const [, summary = "Failed", detail = ""] = /^(?:([^\n]*?): )?(.*)$/s.exec(messageOf(error)) ?? [];
  return [{ severity: ERROR, summary: printable(summary), detail: forTerraform(detail, fields) }];
}

/** Terraform shows only the first of the warnings that share a summary, so each uses its own first line. */
export function warningOf(message: string, fields: readonly Field[]): Diagnostic {
  const [summary = "", ...rest] = forTerraform(message, fields).split("\n");
  return { severity: WARNING, summary, detail: rest.join("\n") };
}

/** Messages spell arguments as Pulumi does, so `takeOverFrom: ["a"]` is rewritten as `take_over_from = ["a"]`. */
function forTerraform(message: string, fields: readonly Field[]): string {
  const names = namesIn(objectOf(fields));
  return printable(message).replace(/(?<![\w/-])([a-z]+[A-Z]\w*)(:(?= (?:["[]|true|false)))?/g, (found, word, colon) =>
    names.includes(word) ? snakeCase(word) + (colon ? " =" : "") : found,
  );
}

function namesIn(shape: Shape): string[] {
  if (shape.type === "list") return namesIn(shape.of);
  return shape.type === "object" ? shape.fields.flatMap((field) => [field.name, ...namesIn(field.shape)]) : [];
}
