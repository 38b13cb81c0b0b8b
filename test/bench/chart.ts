export interface Standing {
  name: string;
  early: number;
  /** Seconds, at the median of the schedules where it was not early. `NaN` if there were none. */
  late: number;
}

const [WIDTH, ROW, TOP, MIDDLE, REACH] = [760, 34, 44, 380, 230];

/** One row for each peer: how often it was early to the left, and how late it was to the right. */
export function drawChart(standings: Standing[], schedules: number): string {
  const latest = Math.max(...standings.map(({ late }) => late || 0));
  const height = TOP + ROW * standings.length + 10;
  const text = (x: number, y: number, anchor: string, words: string, more = "") =>
    `<text x="${Math.round(x)}" y="${y}" text-anchor="${anchor}"${more}>${words}</text>`;
  const bar = (x: number, y: number, width: number, fill: string) =>
    `<rect x="${Math.round(x)}" y="${y}" width="${Math.round(width)}" height="18" fill="${fill}"/>`;
  const [left, right] = [MIDDLE - 100, MIDDLE + 100];
  const rows = standings.flatMap(({ name, early, late }, at) => {
    const y = TOP + ROW * at;
    const [toLeft, toRight] = [(REACH * early) / schedules, (REACH * (late || 0)) / latest];
    return [
      text(MIDDLE, y + 14, "middle", name, at === 0 ? ' font-weight="bold"' : ""),
      bar(left - toLeft, y, toLeft, "#c0392b"),
      text(left - toLeft - 6, y + 14, "end", `${early}`),
      bar(right, y, toRight, "#2874a6"),
      text(right + toRight + 6, y + 14, "start", Number.isNaN(late) ? "always early" : `${late.toFixed(1)} s`),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH + 20}" height="${height}" font-family="sans-serif" font-size="13">`,
    "<title>Released early, and late, for each way of waiting</title>",
    '<rect width="100%" height="100%" fill="white"/>',
    text(left, 24, "end", `Released early, of ${schedules}`, ' font-weight="bold"'),
    text(right, 24, "start", "Late when not early, median", ' font-weight="bold"'),
    ...rows,
    "</svg>\n",
  ].join("\n");
}
