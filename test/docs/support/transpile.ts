import ts from "typescript";

/** Pulumi would take seconds on each command to do the same. */
export function toJavaScript(code: string): string {
  return ts.transpile(code, { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 });
}
