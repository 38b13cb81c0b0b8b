import assert from "node:assert/strict";
import { it } from "node:test";
import { markedCause, markKey } from "../../provider/aws/drain-mark";
import { clusterDrain } from "../../provider/resources/cluster-drain";
import { openSet } from "./support/fixtures";

const { memory, tags } = openSet("v1.2").stored("drain-marks");

it("a drain's marks give their cause, and one of a later version counts as the strongest", () => {
  for (const cause of ["label", "exclude", "tag"]) assert.equal(markedCause(tags[cause]), cause);
  assert.equal(markedCause({ ...tags.label, [markKey(tags.label)]: "kept-by-drain v2 label" }), "tag");
});

it("a drain's memory says that it keeps something", () => {
  const intent: any = { args: clusterDrain.args.parse({ clusterName: "main" }), prior: { memory } };
  const { refusals } = clusterDrain.plan({ confirmed: false, gone: false, unreadable: "no route" }, "absent", intent);
  assert.match(refusals![0]!.message, /that it keeps cannot be read/);
});
