import assert from "node:assert/strict";
import { it } from "node:test";
import { markedCause, markKey } from "../../provider/aws/drain-mark";
import { openSet } from "./support/fixtures";

const { tags } = openSet("v1.2").stored("drain-marks");

it("a drain's marks give their cause, and one of a later version counts as the strongest", () => {
  for (const cause of ["label", "exclude", "tag"]) assert.equal(markedCause(tags[cause]), cause);
  assert.equal(markedCause({ ...tags.label, [markKey(tags.label)]: "kept-by-drain v2 label" }), "tag");
});
