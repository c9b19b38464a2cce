export interface Bar {
  readonly label: string;
  readonly ratio: number;
  readonly peer: string;
}

const [WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP] = [780, 230, 380, 28, 44];

/** Speed-ups as horizontal bars in SVG, with a line at 1x. */
export function chart(title: string, bars: readonly Bar[]): string {
  const x = (ratio: number): number =>
    Math.round(LABEL_WIDTH + (BAR_WIDTH * ratio) / Math.max(1, ...bars.map((bar) => bar.ratio)));
  const bottom = TOP + ROW_HEIGHT * bars.length;
  const rows = bars.flatMap(({ label, ratio, peer }, i) => {
    const y = TOP + ROW_HEIGHT * i;
    return [
      `<text x="${LABEL_WIDTH - 10}" y="${y + 18}" text-anchor="end">${label}</text>`,
      `<rect x="${LABEL_WIDTH}" y="${y + 4}" width="${x(ratio) - LABEL_WIDTH}" height="20" fill="${ratio >= 1 ? "#2f6fb5" : "#c2562d"}"/>`,
      `<text x="${Math.max(x(ratio), x(1)) + 8}" y="${y + 18}">${ratio.toFixed(2)}x <tspan fill="#666">${peer}</tspan></text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${bottom + 28}" font-family="sans-serif" font-size="14">`,
    `<title>${title}</title>`,
    `<rect width="100%" height="100%" fill="white"/>`,
    `<text x="${WIDTH / 2}" y="26" text-anchor="middle" font-weight="bold">${title}</text>`,
    ...rows,
    `<line x1="${x(1)}" x2="${x(1)}" y1="${TOP}" y2="${bottom + 4}" stroke="black" stroke-dasharray="4 3"/>`,
    `<text x="${x(1)}" y="${bottom + 20}" text-anchor="middle">Fastest peer</text>`,
    "</svg>\n",
  ].join("\n");
}
