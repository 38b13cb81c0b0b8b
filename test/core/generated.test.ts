import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { generatedFiles } from "../../scripts/generate/files";

test("the classes and the docs' tables match the schemas", () => {
  for (const [path, text] of generatedFiles()) {
    assert.ok(readFileSync(path, "utf8") === text, `${path} is out of date: npm run generate`);
  }
});
