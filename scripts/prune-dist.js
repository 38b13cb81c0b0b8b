// tsc leaves the output of a deleted source in place, where it would be packed, and `a.js` would hide a new `a/index.js`.
const { existsSync, readdirSync, rmSync } = require("node:fs");

for (const file of existsSync("dist") ? readdirSync("dist", { recursive: true }) : []) {
  const source = file.replace(/\.(d\.ts|js)$/, ".ts");
  if (source !== file && !existsSync(source)) rmSync(`dist/${file}`);
}
